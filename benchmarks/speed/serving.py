"""`clx serve` beside fastText behind FastAPI and uvicorn."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from statistics import median

import clx
from benchmarks.corpora import CLX
from benchmarks.speed.inputs import Inputs
from benchmarks.speed.predict import peer
from benchmarks.speed.servers import load, server, write_bodies
from benchmarks.tables import markdown
from clx.data.parallel import read_memory

_CASES = ((1, 32), (1, 1), (100, 32), (100, 1))  # texts in a request, and connections
_ROUNDS, _SECONDS = 5, 4
_PEER = [sys.executable, "-m", "uvicorn", "benchmarks.speed.fasttext_app:app"]


def run(inputs: Inputs) -> None:
    swahili = read_memory([inputs.root / "mafand", inputs.root / "ntrex"], "utf-8").pairs("en", "sw").target
    classes, texts = len(clx.load(inputs.news_model).classes), inputs.texts("sw")["sentences"]
    rival = inputs.made("news.bin", lambda path: peer(inputs, swahili, classes).save_model(str(path)))
    tuned = ["--no-access-log", "--no-proxy-headers", "--no-server-header", f"--workers={inputs.threads}"]
    commands: dict[str, Sequence[object]] = {
        "clx": [*CLX, "serve", inputs.news_model],
        "fastText": _PEER,
        "fastText, tuned": [*_PEER, *tuned],
    }
    rows = []
    with ExitStack() as stack:
        ours, *peers = (stack.enter_context(server(words, PEER_MODEL=str(rival))).port for words in commands.values())
        for each, connections in _CASES:
            plain = write_bodies(inputs.folder / "plain.jsonl", texts, each)
            stated = write_bodies(inputs.folder / "stated.jsonl", texts, each, "sw")
            rivals = [(ours, stated), (ours, plain), *((port, plain) for port in peers)]
            rounds = [[load(*rival, connections, _SECONDS * inputs.scale) for rival in rivals] for _ in range(_ROUNDS)]
            usual = median(loads[2].rate for loads in rounds)
            for name, loads in zip(["clx", "clx, detecting", *[*commands][1:]], zip(*rounds, strict=True), strict=True):
                rate, slowest = median(one.rate for one in loads), median(one.slowest for one in loads)
                figures = f"{rate:,.0f}", f"{rate / usual:.1f}", f"{slowest:.1f}", str(sum(one.failed for one in loads))
                rows.append([str(each), str(connections), name, *figures])
    markdown(["texts", "connections", "server", "a second", "× fastText", "99th percentile, ms", "failed"], rows)
