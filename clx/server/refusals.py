"""Who may call the server, and how much it takes."""

import hmac
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from clx.server.responses import HttpError

Headers = Mapping[str, str]
_NUMERIC = re.compile(r"\d+(\.\d+){3}|\[[\da-f:.]+\]", re.ASCII)
_PORT = re.compile(r":[0-9]*$")


def parse_host_name(host: str) -> str:
    return _PORT.sub("", host).lower()


@dataclass(frozen=True)
class Access:
    hosts: Collection[str] | None
    """The names that a request may address, in lower case. Else a web page could give its own name this address."""
    any_address: bool
    """Whether a numeric address will do too. Probes call by one, and no web page can make it its own."""
    token: bytes | None

    def check_origin(self, headers: Headers, method: str) -> None:
        host = parse_host_name(headers.get("Host", ""))
        is_exempt = "Host" not in headers or (self.any_address and _NUMERIC.fullmatch(host))  # A browser sends Host.
        if not (self.hosts is None or host in self.hosts or is_exempt):
            raise HttpError(421, "The Host header does not name this server. --allow-host NAME adds a name.")
        if method == "POST" and headers.get("Sec-Fetch-Site") in ("cross-site", "same-site"):
            raise HttpError(403, "A page of another site may not call this server.")

    def admits(self, headers: Headers) -> bool:
        if self.token is None:
            return True
        scheme, _, given = headers.get("Authorization", "").encode("utf-8", "surrogateescape").partition(b" ")
        return scheme.lower() == b"bearer" and hmac.compare_digest(given.strip(), self.token)

    def check_token(self, headers: Headers) -> None:
        if not self.admits(headers):
            message = "Send the server's token in the header `Authorization: Bearer TOKEN`."
            raise HttpError(401, message, {"WWW-Authenticate": "Bearer"})


class Room:
    """A limit on the work that waits. Past it, a request is refused at once."""

    def __init__(self, size: int, what: str) -> None:
        self._size, self._what, self._used = size, what, 0

    @contextmanager
    def taken(self, amount: int = 1) -> Iterator[None]:
        if self._used + amount > self._size:
            message = f"The server is busy: it takes {self._size:,} {self._what} at once. Try again soon."
            raise HttpError(429, message, {"Retry-After": "1"})
        self._used += amount
        try:
            yield
        finally:
            self._used -= amount
