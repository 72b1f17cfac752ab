import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import httpx
import psutil
import pytest

from clx.model.storage import save

TOKEN = "0123456789abcdef"
GERMAN = "Die Rechnung wurde doppelt abgebucht"
# A thread that sorts a file reports its start, and then never returns.
ENDLESS_SORT = """
import threading
from clx.prediction import files
files._label = lambda *_: (print("Sorting", file=sys.stderr), threading.Event().wait())
"""


@contextmanager
def start_server(model_directory, setup_code, **environment):
    """Run `clx serve` in a process that first executes `setup_code`. Yield the process and the server's URL."""
    script = f"import sys\n{setup_code}\nfrom clx.cli.main import main\nmain()"
    arguments = [sys.executable, "-c", script, "serve", model_directory, "--port=0"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            yield process, httpx.URL(process.stderr.readline().split()[-1])
        finally:
            process.kill()


def test_the_process_serves_takes_up_a_new_model_logs_no_text_and_stops(sample_folder, model, tmp_path, write):
    folder, token = shutil.copytree(sample_folder, tmp_path / "model"), write("token", f"\ufeff{TOKEN}\r\n")
    words = [sys.executable, "-X", "importtime", "-m", "clx", "serve", folder, "--port=0", f"--token-file={token}"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        log = []

        def logged(words):
            return next(line for line in process.stderr if log.append(line) or words in line)

        try:
            url = logged("Serving").split()[-1]
            assert url.startswith("http://127.0.0.1:")
            with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {TOKEN}"}, trust_env=False) as client:
                assert "billing" in client.post("/predict", json={"texts": [GERMAN]}).text
                assert client.post(f"/predict?{GERMAN}", json={"texts": GERMAN}).status_code == 400
                assert client.get("/model", headers={"Authorization": ""}).status_code == 401
                save(replace(model, classes=list("abcd")), folder)
                logged("Serving")
                assert client.post("/predict", json={"texts": [GERMAN]}).json()["predictions"][0]["predicted"] == "b"
        finally:
            process.terminate()
        said = "".join([*log, *process.communicate(timeout=60)])
    assert process.returncode == 128 + signal.SIGTERM
    assert [word for word in ("Rechnung", TOKEN, "Traceback", " torch", " hydra") if word in said] == []


@pytest.mark.parametrize(
    ("signal_number", "setting", "expected_exit_code", "expected_status"),
    [
        (signal.SIGTERM, "http_server.GRACE_PERIOD = 0.2", 128 + signal.SIGTERM, 503),
        (signal.SIGTERM, "process.EXIT_TIMEOUT = 0.2", 1, None),
        (signal.SIGKILL, "", -signal.SIGKILL, None),
    ],
    ids=["grace period", "exit timeout", "kill"],
)
def test_signal_ends_an_endless_sort_and_leaves_no_file(
    sample_folder, tmp_path, signal_number, setting, expected_exit_code, expected_status
):
    setup_code = f"{ENDLESS_SORT}from clx.server import http_server, process\n{setting}"
    with ThreadPoolExecutor() as pool, start_server(sample_folder, setup_code, TMPDIR=str(tmp_path)) as (process, url):
        upload = pool.submit(httpx.post, url.join("/sort?name=a.txt"), content=GERMAN, timeout=60, trust_env=False)
        assert process.stderr.readline().startswith("Sorting")
        process.send_signal(signal_number)
        assert process.wait(60) == expected_exit_code
        assert (None if upload.exception() else upload.result().status_code) == expected_status
    assert list(tmp_path.iterdir()) == []


def test_health_answers_beside_more_silent_connections_than_the_file_limit(sample_folder):
    setup_code = "import resource\nresource.setrlimit(resource.RLIMIT_NOFILE, (128, 256))"
    with start_server(sample_folder, setup_code) as (process, url), ExitStack() as stack:
        for _ in range(400):
            stack.enter_context(socket.create_connection((url.host, url.port)))
        assert httpx.get(url.join("/health"), timeout=30, trust_env=False).json()["status"] == "ok"
        assert 192 < psutil.Process(process.pid).num_fds() < 256


@pytest.mark.parametrize(
    ("options", "token", "words"),
    [
        (["--host=0.0.0.0"], "", "callers need a token"),
        (["--host=0"], "", "callers need a token"),
        (["--host=::"], "", "callers need a token"),
        (["--host=0.0.0.0"], "short", "at least 16 characters"),
        (["--host=0.0.0.0", f"--token-file={os.devnull}"], TOKEN, "at least 16 characters"),
        (["--no-token"], TOKEN, "Choose one"),
        (["--token-file=none"], "", "No such file"),
        (["--port=70000"], "", "0 to 65535"),
        (["--allow-host=https://a.example/"], "", "such as clx.example.com"),
        (["--encoder=always"], "", "no encoder"),
    ],
)
def test_it_does_not_start_unsafely_or_in_vain(command, sample_folder, monkeypatch, options, token, words):
    monkeypatch.setenv("CLX_TOKEN", token)
    assert words in command("serve", sample_folder, *options).status


def test_a_port_in_use_and_a_missing_extra_are_named(command, sample_folder, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in command("serve", sample_folder, f"--port={taken.getsockname()[1]}").status
    monkeypatch.setitem(sys.modules, "aiohttp", None)
    assert ".[serve]" in command("serve", sample_folder).status
