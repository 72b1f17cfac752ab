import shutil
import socket
import tempfile
import threading
from contextlib import ExitStack, chdir, closing
from types import SimpleNamespace

import httpx
import pytest
import uvloop
from common import QUICK, run_main

from clx.data.settings import SAMPLE
from clx.server.app import Service
from clx.server.http_server import HttpServer
from clx.server.listening import Address
from clx.server.watcher import Watcher


@pytest.fixture
def serve(sample_folder, tmp_path):
    """A real server in a thread, on a copy of a model. Its file is looked at only on `watcher.check()`."""
    with ExitStack() as stack:

        def start(folder=sample_folder, token=None, use="unsure", max_connections=1000):
            (copy := tmp_path / "served").mkdir()
            file = copy / "model.safetensors"
            shutil.copy(folder / file.name, file)
            address, watcher = Address.find("127.0.0.1", 0), Watcher(str(copy), use, None)
            router = Service(watcher, address.access([], token), 2).build_router()
            listener, url = address.listen()
            socket_address = listener.getsockname()
            server = HttpServer(router.dispatch_request, listener)
            loop = stack.enter_context(closing(uvloop.new_event_loop()))
            serving = server.serve_until_shutdown(max_connections)
            (thread := threading.Thread(target=loop.run_until_complete, args=[serving])).start()

            def request_shutdown():
                loop.call_soon_threadsafe(server.shutdown_requested.set)

            stack.callback(thread.join)
            stack.callback(request_shutdown)
            client = stack.enter_context(httpx.Client(base_url=url, timeout=120, trust_env=False))

            def predict(texts, **options):
                response = client.post("/predict", json={"texts": texts, **options})
                assert response.status_code == 200, response.text
                return response.json()["predictions"]

            def connect():
                return socket.create_connection(socket_address, timeout=60)

            return SimpleNamespace(
                url=url,
                get=client.get,
                post=client.post,
                predict=predict,
                connect=connect,
                watcher=watcher,
                request_shutdown=request_shutdown,
                thread=thread,
                file=file,
            )

        yield start


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture(scope="session")
def encoder_model_directory(encoder, tmp_path_factory):
    with chdir(directory := tmp_path_factory.mktemp("encoder-model")):
        data = [f"data.train={SAMPLE / 'tickets.csv'}", f"data.parallel={SAMPLE / 'memory.tsv'}", *QUICK]
        assert run_main("train", *data, "encoder=labse", f"encoder.model={encoder}", "output=model") == 0
    return directory / "model"


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    return directory


@pytest.fixture
def block_calls(monkeypatch):
    """`block_calls(owner, name)` makes calls of that function set `entered` and wait for `released`."""
    entered, released, calls = threading.Event(), threading.Event(), []

    def patch_function(owner, name):
        original = getattr(owner, name)

        def call_when_released(*arguments, **options):
            calls.append(arguments)
            entered.set()
            assert released.wait(60)
            return original(*arguments, **options)

        monkeypatch.setattr(owner, name, call_when_released)
        return SimpleNamespace(entered=entered, released=released, calls=calls)

    yield patch_function
    released.set()
