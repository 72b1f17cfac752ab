"""Ten minutes of `clx serve` under load, while its model is replaced and damaged, and bad requests are mixed in."""

import json
import random
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from itertools import cycle
from pathlib import Path
from typing import Any

import psutil

from benchmarks.corpora import CLX
from benchmarks.speed.inputs import SCRIPTS, Inputs
from benchmarks.speed.predict import with_classes
from benchmarks.speed.servers import HOST, load, server, write_bodies
from benchmarks.tables import markdown
from clx.model.storage import FILE_NAME, load_whole, save

_SECONDS, _BETWEEN_MODELS, _PERIODS = 600, 2, 10
_BAD = [
    b'{"texts": ["cut',
    b"\xff\x00",
    b"[" * 100_000,
    b'{"texts": [1]}',
    b'{"texts": ["a"], "language": "not one"}',
    json.dumps({"texts": ["a"] * 1001}).encode(),
    json.dumps({"texts": ["a" * 3_000_000]}).encode(),
]
_OTHERS = {"/metrics": None, "/health": None, "/explain": b'{"text": "Habari za leo"}', "/sort?name=a.txt": b"Habari"}


def run(inputs: Inputs) -> None:
    """A second model has other classes and weights in every language, so an answer shows which model gave it."""
    texts = [text for code in SCRIPTS.values() for text in inputs.texts(code)["sentences"][:1000]]
    save(with_classes(load_whole(inputs.news_model)[0], "sw", 7), other := inputs.folder / "other")
    files, expected = [(folder / FILE_NAME).read_bytes() for folder in (inputs.news_model, other)], {}
    for folder in (inputs.news_model, other):
        model, checksum = load_whole(folder)
        expected[checksum] = list(zip(*model.classify(texts), strict=True))
    (served := inputs.folder / "served.safetensors").write_bytes(files[0])
    seconds, tally = _SECONDS * inputs.scale, Counter[str]()

    with server([*CLX, "serve", served]) as running, ThreadPoolExecutor() as pool:
        started, process, memory = time.monotonic(), psutil.Process(running.pid), list[int]()

        def until_the_end(pause: float) -> Iterator[None]:
            while time.monotonic() < started + seconds:
                yield
                time.sleep(pause)

        clients = [
            pool.submit(_check_answers, running.port, texts, expected, until_the_end(0.01)),
            pool.submit(_send_others, running.port, until_the_end(0.05)),
            pool.submit(_replace, served, files, until_the_end(_BETWEEN_MODELS)),
        ]
        wrk = pool.submit(load, running.port, write_bodies(inputs.folder / "bodies.jsonl", texts, 1), 32, seconds)
        memory += (process.memory_info().rss for _ in until_the_end(0.5))
        for client in clients:
            tally += client.result()
    used = wrk.result()
    rows = {"wrk's requests": used.requests, "of which failed": used.failed, "99th percentile, ms": used.slowest}
    markdown(["", "number"], ([name, f"{count:,.0f}"] for name, count in (rows | dict(sorted(tally.items()))).items()))
    periods = [memory[len(memory) * at // _PERIODS : len(memory) * (at + 1) // _PERIODS] for at in range(_PERIODS)]
    sizes = [[name, *(f"{of(period) / 1e6:.0f}" for period in periods)] for name, of in (("least", min), ("most", max))]
    markdown(["MB in each tenth of the time", *map(str, range(1, _PERIODS + 1))], sizes)


def _ask(connection: HTTPConnection, path: str, body: bytes | None) -> tuple[int, str, bytes]:
    connection.request("GET" if body is None else "POST", path, body)
    response = connection.getresponse()
    return response.status, response.getheader("Clx-Model", ""), response.read()


def _check_answers(port: int, texts: list[str], expected: dict[str, Any], turns: Iterator[None]) -> Counter[str]:
    """Each request has texts in every language, and all its answers must be those of the model that it names."""
    generator, tally, last = random.Random(0), Counter[str](), ""
    with closing(HTTPConnection(HOST, port)) as connection:
        for _ in turns:
            rows = generator.sample(range(len(texts)), generator.choice([20, 20, 20, 500]))
            status, name, body = _ask(
                connection, "/predict", json.dumps({"texts": [texts[at] for at in rows]}).encode()
            )
            truth = next((answers for checksum, answers in expected.items() if checksum.startswith(name)), None)
            right = (
                status == 200
                and truth
                and all(map(_agrees, json.loads(body)["predictions"], (truth[at] for at in rows)))
            )
            tally["checked requests, right" if right else "checked requests, WRONG"] += 1
            tally["changes of model seen"] += last not in ("", name)
            last = name
    return tally


def _agrees(given: dict[str, Any], truth: tuple[Any, ...]) -> bool:
    label, confidence, language = truth
    close = abs((given["confidence"] or 0) - (confidence or 0)) < 1e-4
    return close and (given["predicted"], given["language"]) == (label, language)


def _send_others(port: int, turns: Iterator[None]) -> Counter[str]:
    requests = [
        *(("bad requests", "/predict", body) for body in _BAD),
        *(("other paths", *at) for at in _OTHERS.items()),
    ]
    with closing(HTTPConnection(HOST, port)) as connection:
        return Counter(
            f"{kind}, status {_ask(connection, path, body)[0]}"
            for _, (kind, path, body) in zip(turns, cycle(requests), strict=False)
        )


def _replace(served: Path, files: list[bytes], turns: Iterator[None]) -> Counter[str]:
    def rename(content: bytes) -> None:
        (beside := served.with_suffix(".new")).write_bytes(content)
        beside.replace(served)

    first, second = files
    middle = len(first) // 2
    steps: list[tuple[str, Callable[[bytes], object], bytes]] = [
        ("files renamed in", rename, second),
        ("files written in place", served.write_bytes, first),
        ("files cut short", served.write_bytes, second[:middle]),
        ("files written in place", served.write_bytes, second),
        ("files with a hole", rename, first[:middle] + bytes(4096) + first[middle + 4096 :]),
        ("files renamed in", rename, first),
    ]
    tally = Counter[str]()
    for _, (name, write, content) in zip(turns, cycle(steps), strict=False):
        write(content)
        tally[name] += 1
    return tally
