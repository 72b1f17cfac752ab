"""HTTP itself, over raw sockets. The standard library's client parses the responses."""

import json
import logging
import select
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection, HTTPResponse

import psutil
import pytest
from common import scraped

from clx.server import app, bodies, http_server, listening, predictor

BODY = b'{"texts": ["Die Rechnung"]}'
CONTINUE = b"HTTP/1.1 100 Continue\r\n\r\n"
LARGE_FILE = b"text,padding\n" + (b"Rechnung," + b"x" * 1000 + b"\n") * 15_000


def format_head(request_line, *headers):
    return "\r\n".join([request_line, "Host: localhost", *headers, "", ""]).encode("utf-8", "surrogateescape")


def read_response(connection):
    response = HTTPResponse(connection)
    response.begin()
    response.content = response.read()
    return response


def start_prediction(connection):
    """Send the headers, and return once the server waits for `BODY`."""
    connection.sendall(format_head("POST /predict HTTP/1.1", f"Content-Length: {len(BODY)}", "Expect: 100-continue"))
    assert connection.recv(100) == CONTINUE


def start_large_download(connection):
    """Return once the response starts. It is larger than the sockets' buffers."""
    connection.sendall(format_head("POST /sort?name=a.csv HTTP/1.1", f"Content-Length: {len(LARGE_FILE)}") + LARGE_FILE)
    assert select.select([connection], [], [], 60)[0]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_http_1_0_connection_stays_open_only_if_requested(server):
    with server.connect() as connection:
        for _ in range(2):
            connection.sendall(format_head("GET /health HTTP/1.0", "Connection: Keep-Alive"))
            assert read_response(connection).headers["Connection"] == "keep-alive"
        connection.sendall(format_head("GET /health HTTP/1.0"))
        assert json.loads(read_response(connection).content)["status"] == "ok"
        assert connection.recv(1) == b""


@pytest.mark.parametrize(
    ("path", "headers", "expected_status"),
    [
        ("/predict", {"Content-Length": "1000001"}, 413),
        ("/sort?name=a.txt", {"Content-Length": "20000001"}, 413),
        ("/predict", {"Content-Encoding": "gzip"}, 415),
        ("/predict", {"Sec-Fetch-Site": "cross-site"}, 403),
        ("/predict?a=1", {}, 400),
        ("/health", {}, 405),
        ("/missing", {}, 404),
    ],
)
def test_request_after_a_refused_expectation_is_answered(server, path, headers, expected_status):
    client = HTTPConnection(server.url.removeprefix("http://"), timeout=60)
    client.request("POST", path, headers={"Expect": "100-continue", "Content-Length": "1000"} | headers)
    response = client.getresponse()
    assert (response.status, response.headers["Connection"]) == (expected_status, "close")
    assert json.load(response).keys() == {"error"}
    client.request("POST", "/predict", BODY)
    assert json.load(client.getresponse())["predictions"][0]["predicted"] == "billing"
    client.close()


def test_url_may_contain_raw_utf8(server):
    content = "Größe\nDie Rechnung\n".encode()
    with server.connect() as connection:

        def post_file(target):
            connection.sendall(format_head(f"POST {target} HTTP/1.1", f"Content-Length: {len(content)}") + content)
            return read_response(connection)

        response = post_file("/sort?name=Größe.csv&text=Größe")
        assert response.headers.get_filename() == "Größe-sorted.csv"
        assert response.content.splitlines()[1].startswith(b"Die Rechnung,billing,")
        for target, expected_status in [("/predict?ü=1", 400), ("/ü", 404), ("/sort?name=\udcf6.csv&text=Größe", 400)]:
            response = post_file(target)
            assert (response.status, json.loads(response.content).keys()) == (expected_status, {"error"})


def test_malformed_request_is_refused_and_not_logged(server, caplog):
    chunked = format_head("POST /predict HTTP/1.1", "Transfer-Encoding: chunked")
    for request in (format_head("GET /?private words HTTP/1.1"), chunked + b"private\r\n"):
        with caplog.at_level(logging.DEBUG), server.connect() as connection:
            connection.sendall(request)
            assert read_response(connection).status == 400
    assert "private" not in caplog.text


def test_http_1_0_probe_needs_no_host_header(server):
    with server.connect() as connection:
        connection.sendall(b"GET /health HTTP/1.0\r\n\r\n")
        assert json.loads(read_response(connection).content)["status"] == "ok"


def test_allow_header_lists_the_methods_that_work(server):
    assert server.get("/predict").headers["Allow"] == "POST"
    assert server.post("/health").headers["Allow"] == "GET, HEAD"
    with server.connect() as connection:
        connection.sendall(format_head("HEAD /health HTTP/1.0"))
        head, _, body = connection.makefile("rb").read().partition(b"\r\n\r\n")
    assert (head.split()[1], body) == (b"200", b"")


@pytest.mark.parametrize("sent", [b"", b"GET /health HT", format_head("GET /health HTTP/1.1")])
def test_silent_connection_is_closed(serve, monkeypatch, sent):
    monkeypatch.setattr(http_server, "IDLE_TIMEOUT", 0.5)
    with serve().connect() as connection:
        connection.sendall(sent)
        assert connection.makefile("rb").read().count(b"200 OK") == sent.count(b"Host")


def test_trickling_headers_do_not_extend_the_timeout(serve, monkeypatch):
    monkeypatch.setattr(http_server, "IDLE_TIMEOUT", 0.5)
    with serve().connect() as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nX: ")
        with pytest.raises(ConnectionError):
            wait_until(lambda: not connection.send(b"a"))


def test_new_connection_past_the_limit_closes_the_oldest_idle_one(serve):
    server = serve(max_connections=3)
    with server.connect() as busy, server.connect() as oldest, server.connect() as newest:
        for connection in (oldest, newest):
            connection.sendall(format_head("GET /health HTTP/1.1"))
            read_response(connection)
        start_prediction(busy)
        assert server.get("/health").status_code == 200
        assert oldest.recv(1) == b""
        busy.sendall(BODY)
        newest.sendall(format_head("GET /health HTTP/1.1"))
        assert (read_response(busy).status, read_response(newest).status) == (200, 200)


def test_stalled_json_body_times_out(server, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_TIMEOUT", 0.2)
    with server.connect() as connection:
        start_prediction(connection)
        assert read_response(connection).status == 408


@pytest.mark.skipif(sys.platform != "linux", reason="needs TCP_USER_TIMEOUT")
def test_client_that_stops_reading_is_disconnected(serve, monkeypatch):
    monkeypatch.setattr(listening, "_SEND_TIMEOUT_MS", 300)
    with serve().connect() as connection:
        start_large_download(connection)
        wait_until(lambda: connection.getsockname() not in [each.raddr for each in psutil.Process().net_connections()])


def test_metrics_are_served_while_large_requests_are_at_their_limit(serve, monkeypatch, block_calls):
    monkeypatch.setattr(app, "MOST_WAITING", 1)
    gate = block_calls(predictor, "_by_table")
    server = serve()
    with ThreadPoolExecutor() as pool:
        large_request = pool.submit(server.predict, ["Die Rechnung " * 5000])
        assert gate.entered.wait(60)
        assert server.post("/explain", json={"text": "Die Rechnung"}).status_code == 429
        assert scraped(server)["clx_requests_total"] == {("/explain", "429"): 1}
        gate.released.set()
        assert large_request.result()[0]["predicted"] == "billing"


def test_shutdown_completes_a_request_whose_body_is_still_arriving(server, caplog):
    caplog.set_level(logging.INFO, "clx.server")
    with server.connect() as idle_connection, server.connect() as connection:
        start_prediction(connection)
        server.request_shutdown()
        wait_until(lambda: "Stopping" in caplog.text)
        with pytest.raises(ConnectionRefusedError):
            server.connect()
        connection.sendall(BODY)
        response = read_response(connection)
        assert (b"billing" in response.content, response.headers["Connection"]) == (True, "close")
        assert idle_connection.recv(1) == b""


def test_shutdown_completes_a_response_that_is_being_sent(server):
    with server.connect() as connection:
        start_large_download(connection)
        server.request_shutdown()
        server.thread.join(0.3)
        assert read_response(connection).content.count(b",billing,") == 15_000


def test_request_that_outlasts_the_grace_period_gets_503(server, monkeypatch, caplog):
    monkeypatch.setattr(http_server, "GRACE_PERIOD", 0)
    with server.connect() as connection:
        start_prediction(connection)
        server.request_shutdown()
        assert read_response(connection).status == 503
    assert "Traceback" not in caplog.text
