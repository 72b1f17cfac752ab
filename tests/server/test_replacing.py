import gc
import tarfile
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
from common import scraped

from clx.model.storage import save
from clx.server import watcher

TEXTS = ["Die Rechnung wurde doppelt abgebucht", "Mi paquete no ha llegado", "My invoice is wrong"]
LABELS = ["billing", "shipping", "billing"]


@pytest.fixture
def shouting(model, tmp_path):
    """The bytes of a model whose labels are in capitals."""
    save(replace(model, classes=[name.upper() for name in model.classes]), tmp_path / "other")
    return (tmp_path / "other/model.safetensors").read_bytes()


def labels(server):
    return [row["predicted"] for row in server.predict(TEXTS)]


def test_no_request_fails_or_mixes_models_while_they_are_replaced(server, shouting):
    files, done = [shouting, server.file.read_bytes()], threading.Event()

    def answer():
        response = server.post("/predict", json={"texts": TEXTS})
        return response.headers["clx-model"], *(row["predicted"] for row in response.json()["predictions"])

    def ask():
        return {answer() for _ in iter(done.is_set, True)}

    with ThreadPoolExecutor(4) as pool:
        clients, seen = [pool.submit(ask) for _ in range(4)], set()
        try:
            for content in files * 5:
                server.file.write_bytes(content)
                server.watcher.check()
                seen.add(answer())
        finally:
            done.set()
        assert set().union(*(client.result() for client in clients)) == seen
    assert sorted(list(given) for _, *given in seen) == [[name.upper() for name in LABELS], LABELS]
    assert scraped(server)["clx_model_replacements_total"] == {(): 10}


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda content: content[: len(content) // 2], "cut short"),
        (lambda content: b"", "cut short"),
        (lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], "checksum"),
        (lambda content: content.replace(b'\\"format\\": 3', b'\\"format\\": 9'), "Upgrade clx"),
        (None, "no model"),
    ],
    ids=["half", "empty", "one bit", "newer", "gone"],
)
def test_a_damaged_model_leaves_the_old_one_serving_and_shows(server, shouting, damage, words):
    before = server.get("/health").json()
    server.file.write_bytes(damage(shouting)) if damage else server.file.unlink()
    server.watcher.check()
    health = server.get("/health")
    assert health.status_code == 200
    assert words in health.json()["error"]
    assert health.json() | {"error": None} == before | {"status": "stale", "error": None}
    assert scraped(server)["clx_model_stale"] == {(): 1}
    assert labels(server) == LABELS
    assert server.post("/explain", json={"text": TEXTS[1]}).status_code == 200

    server.file.write_bytes(shouting)
    server.watcher.check()
    assert (server.get("/health").json()["status"], labels(server)[0]) == ("ok", "BILLING")


def test_a_passing_failure_is_tried_again(server, shouting, monkeypatch):
    def refuse(*_):
        raise MemoryError

    server.file.write_bytes(shouting)
    with monkeypatch.context() as patch:
        patch.setattr(watcher, "load_whole", refuse)
        server.watcher.check()
    server.watcher.check()
    assert "MemoryError" in server.get("/health").json()["error"]
    monkeypatch.setattr(watcher, "_RETRY", 0)
    server.watcher.check()
    assert labels(server)[0] == "BILLING"


def test_a_replaced_model_is_freed_at_the_next_check(server, shouting):
    table = weakref.ref(server.watcher.served.model.heads["de"].table)
    gc.disable()
    try:
        server.predict(TEXTS[:1])
        server.post("/predict", json={"texts": TEXTS, "encoder": "always"})
        server.post("/explain", json={"text": TEXTS[0]})
        server.post("/explain", json={"text": ""})
        server.post("/sort?name=a.csv", content=b"a\n1")
        server.get("/metrics")
        server.file.write_bytes(shouting)
        server.watcher.check()
        server.predict(TEXTS)
        server.watcher.check()
        assert table() is None
    finally:
        gc.enable()


def test_every_saved_model_can_be_served(server, tmp_path):
    server.predict([f"factura {word}" for word in map("".join, product("abcdefgh", repeat=2))], language="es")
    for archive in sorted(Path(__file__).parents[1].glob("model/formats/*.tar.xz")):
        with tarfile.open(archive) as tar:
            contents = [tar.extractfile(member).read() for member in tar if member.isfile()]
        server.watcher.use = "never"
        for content in contents:
            before = server.watcher.served
            server.file.write_bytes(content)
            server.watcher.check()
            assert (server.watcher.error, server.watcher.served is before) == (None, False)
            assert len(server.predict(TEXTS * 2, encoder="never")) == 6
            assert server.get("/metrics").status_code == server.get("/model").status_code == 200
    assert server.watcher.replacements > 8
