import csv
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from common import QUICK
from lxml import html
from processes import Python
from sklearn.metrics import confusion_matrix
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html
from tensorboard.plugins.hparams.metadata import SESSION_START_INFO_TAG, parse_session_start_info_plugin_data
from wandb.proto.wandb_internal_pb2 import Record

import clx
from clx.data.settings import SAMPLE

DATA = (f"data.train={SAMPLE / 'tickets.csv'}", f"data.parallel={SAMPLE / 'memory.tsv'}", *QUICK)


def records(path):
    """An offline W&B file is a LevelDB log: 32 KiB blocks of fragments, each with a 7-byte header."""
    data, at, whole = path.read_bytes(), 7, b""
    while at < len(data):
        if (left := -at % 32768) in range(1, 7):
            at += left
            continue
        length, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        whole, at = whole + data[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):
            yield Record.FromString(whole)
            whole = b""


def test_each_job_is_one_wandb_run_and_texts_go_only_when_asked_for(tmp_path, monkeypatch, misleading):
    for name in ("WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    test = misleading(language="de")
    settings = [
        "-m",
        *DATA,
        f"data.test={test}",
        "logger=wandb",
        "logger.mode=offline",
        "logger.upload=[],[report,model]",
    ]
    monkeypatch.chdir(tmp_path)
    assert Python("-m", "clx", "train", *settings).finish().status == 0
    rows = list(map(json.loads, test.read_text().splitlines()))
    runs = []
    for job, asked in (("0", []), ("1", ["report", "model"])):
        [path] = tmp_path.glob(f"runs/*/{job}/wandb/offline-run-*/*.wandb")
        logged, metrics = list(records(path)), json.loads((path.parents[2] / "metrics.json").read_text())
        run = next(record.run for record in logged if record.HasField("run"))
        runs.append((run.run_id, run.run_group))
        assert {item.key: json.loads(item.value_json) for item in run.config.update}["logger"]["upload"] == asked
        history = {"/".join(item.nested_key) or item.key: item.value_json for r in logged for item in r.history.item}
        assert float(history["selection"]) == pytest.approx(metrics["selection"]["value"])
        assert "objective/de" in history

        def table(key, history=history, files=path.parent / "files"):
            saved = json.loads((files / json.loads(history[f"{key}/path"])).read_text())
            return [dict(zip(saved["columns"], row, strict=True)) for row in saved["data"]]

        pairs = {row["language"]: row["pairs"] for row in table("languages")}
        assert pairs == {code: outcome["pairs"] for code, outcome in metrics["languages"].items()}
        assert table("test/languages")[0]["accuracy"] == metrics["test"]["mean"]["accuracy"]
        answers = clx.load(path.parents[2] / "model").predict([row["text"] for row in rows], "de")
        expected = confusion_matrix([row["label"] for row in rows], answers)
        assert [cell["nPredictions"] for cell in table("test/confusion_table")] == expected.ravel().tolist()

        staged = [entry for record in logged for entry in record.artifact.manifest.contents]
        assert any(entry.path == "model.safetensors" for entry in staged) == bool(asked)
        files = [
            path,
            *(path.parent / "files").rglob("*.*"),
            *(Path(entry.local_path) for entry in staged if entry.local_path),
        ]
        sent = b"".join(file.read_bytes() for file in files if file.suffix != ".safetensors")
        assert any(word in sent for word in (b"Rechnung", b"Passwort", b"Paket")) == bool(asked)
    ids, groups = zip(*runs, strict=True)
    assert (len(set(ids)), len(set(groups))) == (2, 1)


@pytest.fixture
def service(tmp_path, monkeypatch):
    """A stand-in for W&B's service, to which a user is logged in. It refuses every request, and lists them."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_error(401)

        do_GET = do_PUT = do_POST

    for name in [name for name in os.environ if name.startswith("WANDB_")]:
        monkeypatch.delenv(name)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        for name in ("HOME", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR", "WANDB_DATA_DIR"):
            monkeypatch.setenv(name, str(tmp_path / "home"))
        monkeypatch.setenv("WANDB_BASE_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("WANDB_API_KEY", "0" * 40)
        monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
        threading.Thread(target=server.serve_forever).start()
        yield requests
        server.shutdown()


def test_the_users_own_wandb_settings_stand_unless_a_mode_is_given(service, tmp_path, monkeypatch):
    def run(*arguments):
        return Python("-m", *arguments).finish()

    monkeypatch.chdir(tmp_path)
    train = "clx", "train", "method=majority", "logger=wandb"
    assert run("wandb", "offline").status == 0
    with (tmp_path / "wandb/settings").open("a") as file:
        file.write("project = private\n")
    assert (run(*train).status, service) == (0, [])
    [path] = tmp_path.glob("runs/*/wandb/offline-run-*/*.wandb")
    assert next(record.run for record in records(path) if record.HasField("run")).project == "private"
    assert "W&B did not start" in run(*train, "logger.mode=online").output
    assert "/graphql" in service


def test_a_misspelt_upload_is_refused(command):
    assert "takes report and model, not 'modle'" in command("train", "logger=wandb", "logger.upload=[modle]").status


def test_tensorboard_gets_curves_settings_and_tables(train, write, tmp_path):
    label = "![x](x.png) <img src=x.png> *b*"
    test = write("test.jsonl", json.dumps({"text": "Die Rechnung ist falsch", "label": label, "language": "de"}))
    metrics = train(*DATA, f"data.test={test}", "logger=tensorboard", "seed=7").metrics
    [folder] = tmp_path.glob("runs/*")
    events = EventAccumulator(str(folder)).Reload()
    curve, german = events.Scalars("objective/de"), metrics["languages"]["de"]
    assert (curve[-1].step, curve[-1].value) == pytest.approx((german["steps"], german["objective"]))
    assert events.Scalars("agreement/de")[0].value == pytest.approx(german["agreement"])
    settings = parse_session_start_info_plugin_data(events.PluginTagToContent("hparams")[SESSION_START_INFO_TAG])
    assert settings.hparams["seed"].number_value == 7

    [text] = events.Tensors("test/confusion/text_summary")[0].tensor_proto.string_val
    shown = html.fromstring(markdown_to_safe_html(text))
    assert [[cell.text for cell in row] for row in shown.iter("tr")][1] == [label, "0", "1"]
    assert not shown.xpath("//img")


@pytest.mark.parametrize("loggers", ["[csv,tensorboard]", "[tensorboard,csv]"])
def test_each_logger_of_a_list_records_the_run(train, tmp_path, loggers):
    german = train(*DATA, f"logger={loggers}").metrics["languages"]["de"]
    [run_directory] = tmp_path.glob("runs/*")
    with (run_directory / "metrics.csv").open(newline="") as file:
        csv_curve = [float(row["objective/de"]) for row in csv.DictReader(file) if row["objective/de"]]
    board_curve = [event.value for event in EventAccumulator(str(run_directory)).Reload().Scalars("objective/de")]
    assert csv_curve == pytest.approx(board_curve)
    assert (len(csv_curve), csv_curve[-1]) == pytest.approx((german["steps"], german["objective"]))


def test_a_wandb_setting_needs_that_logger(command):
    assert "settings of logger=wandb" in command("train", "+logger.mode=offline").status
