import json
import logging
from contextlib import ExitStack, suppress

import pytest

from clx.server import bodies, predictor
from clx.server.listening import Address
from clx.server.responses import HttpError

TOKEN = "0123456789abcdef"
REQUEST = {"texts": ["Die Rechnung"]}


def head(path, length, *more):
    return "\r\n".join(
        [f"POST {path} HTTP/1.1", "Host: localhost", f"Content-Length: {length}", *more, "", ""]
    ).encode()


def status(connection):
    return int(connection.recv(1 << 16).split()[1])


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST:1", "127.0.0.1:8000", "[::1]:80", "[::1]"])
def test_the_loopback_address_has_these_names(server, host):
    assert server.get("/health", headers={"Host": host}).status_code == 200


def test_another_name_is_refused_on_every_path(server):
    for host in ("example.com", "localhost.example.com", "127.0.0.1.example.com:8000", "example.com:80:80", "10.1.2.3"):
        for path in ("/", "/health", "/metrics", "/model", "/predict", "/nothing"):
            assert server.get(path, headers={"Host": host}).status_code == 421


def test_other_addresses_take_any_name_unless_some_are_given():
    def takes(host, *allowed):
        with suppress(HttpError):
            Address.find("0.0.0.0", 0).access(allowed, None).check_origin({"Host": host}, "GET")
            return True
        return False

    hosts = ["other.example", "1.2.3.4.example", "clx.example", "xn--bcher-kva.example:80", "10.1.2.3:80", "[fd00::1]"]
    assert all(map(takes, hosts))
    assert [host for host in hosts if not takes(host, "CLX.example:443", "bücher.example")] == hosts[:2]


def test_a_page_of_another_site_cannot_post(server):
    def status(site):
        return server.post("/predict", json=REQUEST, headers={"Sec-Fetch-Site": site}).status_code

    assert list(map(status, ["cross-site", "same-site", "same-origin"])) == [403, 403, 200]


def test_without_the_token_nothing_of_the_model_shows(serve, model):
    server = serve(token=TOKEN.encode())
    for given in ("", "Bearer", f"Bearer {TOKEN}0", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}", TOKEN):
        headers = {"Authorization": given}
        refused = [server.get(path, headers=headers) for path in ("/model", "/metrics")]
        refused += [server.post(path, json=REQUEST, headers=headers) for path in ("/predict", "/explain", "/sort")]
        assert [(response.status_code, "Clx-Model" in response.headers) for response in refused] == [(401, False)] * 5
    assert server.get("/health").json() == {"status": "ok"}
    assert not any(name in server.get(path).text for path in ("/", "/openapi.json") for name in model.classes)
    headers = {"Authorization": f"bearer {TOKEN}"}
    assert server.post("/predict", json=REQUEST, headers=headers).status_code == 200
    assert server.get("/health", headers=headers).json()["model"] == server.watcher.served.name


@pytest.mark.parametrize(("path", "most"), [("/predict", 10**6), ("/explain", 10**6), ("/sort?name=a.txt", 2 * 10**7)])
def test_a_large_body_is_refused_before_it_is_sent(server, path, most):
    with server.connect() as connection:
        connection.sendall(head(path, most + 1, "Expect: 100-continue"))
        assert status(connection) == 413


def test_the_limit_holds_for_a_body_of_no_declared_length(server):
    body = json.dumps(REQUEST).encode().ljust(10**6)
    assert server.post("/predict", content=iter([body])).status_code == 200
    assert server.post("/predict", content=iter([body, b" "])).status_code == 413
    assert server.predict(**REQUEST)[0]["predicted"] == "billing"


def test_endless_headers_end_the_connection(server):
    sent = 0
    with server.connect() as connection, suppress(ConnectionError):
        connection.sendall(b"GET / HTTP/1.1\r\nHost: localhost\r\nX: ")
        while sent < 10**8:
            sent += connection.send(b"a" * 10**5)
    assert sent < 10**8


def test_a_file_with_too_many_rows_is_refused(server):
    response = server.post("/sort?name=a.txt", content=b"a\n" * 100_001)
    assert (response.status_code, "100,000 rows" in response.text) == (413, True)


def test_stalled_files_fill_their_room_and_then_lose_it(server, monkeypatch):
    monkeypatch.setattr(bodies, "BODY_TIMEOUT", 3)
    with ExitStack() as stack:
        connections = [stack.enter_context(server.connect()) for _ in range(4)]
        for connection in connections:
            connection.sendall(head("/sort?name=a.txt", 10, "Expect: 100-continue"))
            assert status(connection) == 100
        assert server.post("/sort?name=a.txt", content=b"a").status_code == 429
        assert server.predict(**REQUEST)
        assert list(map(status, connections)) == [408] * 4
    assert server.post("/sort?name=a.txt", content=b"a").status_code == 200


def test_a_fault_is_logged_without_the_text(server, monkeypatch, caplog):
    def fail(_, calls):
        raise KeyError(calls[0].texts)

    secret = "geheim" + "wort"
    monkeypatch.setattr(predictor, "_joined", fail)
    with caplog.at_level(logging.DEBUG, "clx.server"):
        response = server.post("/predict", json={"texts": [secret]})
    assert response.status_code == 500
    assert "KeyError" in caplog.text
    assert secret not in caplog.text + response.text
