"""Make or remake the fixture of the current model format: `python tests/model/formats/make.py`."""

import csv
import io
import json
import sys
import tarfile
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np

import clx
from clx.cli.main import main
from clx.data.settings import SAMPLE
from clx.encoder.encoder import Encoder
from clx.model.header import FORMAT
from clx.model.storage import save

RELEASED = 2  # The newest format that users have files of. Its fixture, and earlier ones, must never be made again.
MODELS = {
    "ngrams": ["data.label=label"],
    "multilabel": ["data.labels=labels", "features=words"],
    "stems": ["data.label=label", "features=stems", "optimizer=proximal_adagrad", "optimizer.lasso=0.01"],
    "pieces": ["data.label=label", "features=sentencepiece", "features.pieces=150", "method.dimensions=3"],
    "means": ["data.label=label", "features=paper", "method=polybow"],
    "sparse": ["data.label=label", "features=words", "method.separate_from=2", "method.sparse_from=2"],
    "taught": ["data.labels=labels", "features=words", "encoder=./tiny", "encoder.cache_gb=0"],
}
FOOTER = "Track every parcel with our app, and get your next delivery for free."
TEXTS = [
    "I was charged twice, and the invoice is wrong. Where is my parcel?",
    "Die RECHNUNG für die Bestellung ist fal\u00adsch. Wo ist mein Paket?",
    "Die Rechnung 我的发票 ใบแจ้งหนี้ ４２",
    "Tilaamani tuotteet eivät vieläkään ole saapuneet",
    "",
    "<p>Die Gebühr 😡 DE123456 www.example.com</p><blockquote>Where is my parcel?</blockquote>",
    "Wo ist mein Paket? I was charged twice, and the invoice is wrong.\n\nThis email is confidential.",
    f"I forgot my password.\n{FOOTER}",
    "Any update?\n\nOn Monday, Ann wrote:\n> My parcel has not been delivered.",
    "I am out of the office until Monday.",
]


def write_data() -> None:
    with (SAMPLE / "tickets.csv").open(encoding="utf-8") as file:
        tickets = list(csv.DictReader(file))[::4]
    with Path("tickets.jsonl").open("w") as file:
        for row in tickets:
            labels = [row["label"], *["mine"] * (" my " in row["text"])]
            print(json.dumps(row | {"text": f"{row['text']}\n{FOOTER}", "labels": labels}), file=file)
    lines = (SAMPLE / "memory.tsv").read_text("utf-8").splitlines()
    unspaced = [f"My invoice {n} is wrong\tRechnung 我的发票 ใบแจ้งหนี้ {n}\t" for n in (41, 42)]
    Path("memory.tsv").write_text("\n".join([lines[0], *lines[1::8], *unspaced]), "utf-8")


def encoder_scores(model: clx.Model, texts: list[str]) -> dict[str, object]:
    """Each encoder head's threshold, and its scores for fixed vectors. The encoder itself is not in the model."""
    found: dict[str, object] = {}
    for name, head in model.cascade.heads.items() if model.cascade else []:
        vectors = np.eye(len(texts), len(head.table), dtype=np.float32)
        found[name] = [
            head.threshold,
            *(head.scores(texts, vectors, 1) + head.words.base - head.words.bias).ravel().tolist(),
        ]
    return found


def answers(model: clx.Model) -> dict[str, object]:
    return {
        "encoded": encoder_scores(model, TEXTS),
        "classes": model.classes,
        "detected": model.detect(TEXTS),
        "read": model.predict_proba(TEXTS, encoder="never").round(6).tolist(),
        "labels": {code: model.predict(TEXTS, code, encoder="never") for code in model.languages},
        "probabilities": {
            code: model.predict_proba(TEXTS, code, encoder="never").round(6).tolist() for code in model.languages
        },
    }


if __name__ == "__main__":
    if FORMAT <= RELEASED:
        raise SystemExit(f"Format {FORMAT} is released, so its fixture must stay as it is.")
    here, expected, archive = Path(__file__).resolve().parent, {}, io.BytesIO()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), tarfile.open(fileobj=archive, mode="w:xz") as tar:
        write_data()
        sys.path.append(str(here.parents[1]))
        from invented import save_encoder

        save_encoder(Path("tiny"))
        for name, settings in MODELS.items():
            data = ["data.train=tickets.jsonl", "data.parallel=memory.tsv", "data.language=en"]
            main(["train", *data, *["data.languages=[de]"] * (name != "means"), f"output={name}", *settings])
            path = Path(name, "model.safetensors")
            if cascade := (model := clx.load(path)).cascade:  # Its name would be a path of this machine.
                encoder = Encoder(replace(cascade.encoder.identity, name="./tiny"))
                save(replace(model, cascade=replace(cascade, encoder=encoder)), Path(name))
            member = tarfile.TarInfo(name)
            member.size = path.stat().st_size
            with path.open("rb") as file:
                tar.addfile(member, file)
            expected[name] = answers(clx.load(path))
    (here / f"{FORMAT}.tar.xz").write_bytes(archive.getvalue())
    (here / f"{FORMAT}.json").write_text(json.dumps({"texts": TEXTS, "models": expected}) + "\n")
