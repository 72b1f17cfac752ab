"""Where the server listens."""

import ipaddress
import os
import re
import socket
import sys
from collections.abc import Iterable
from typing import NamedTuple

from clx.errors import ClxError, require
from clx.server.refusals import Access, parse_host_name

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_NAME = re.compile(r"[\w:\[\]-]{1,63}(\.[\w:-]{1,63})*")
_SEND_TIMEOUT_MS = 75_000  # for a client that stops reading its response


class Address(NamedTuple):
    host: str
    family: socket.AddressFamily
    number: str
    port: int

    @classmethod
    def find(cls, host: str, port: int) -> "Address":
        try:
            found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            raise ClxError(f"--host {host!r} is no address of this machine. Give one such as 0.0.0.0.") from None
        family, *_, place = min(found, key=lambda each: each[0] != socket.AF_INET)
        return cls(host, family, str(place[0]), port)

    @property
    def is_loopback(self) -> bool:
        return ipaddress.ip_address(self.number).is_loopback

    def access(self, named: Iterable[str], token: bytes | None) -> Access:
        """Elsewhere than on the loopback address, any name will do unless some are `named`."""
        names = [*named]
        if not (names or self.is_loopback):
            return Access(None, True, token)
        for name in names:
            require(_NAME.fullmatch(name), f"--allow-host takes one name, such as clx.example.com, not {name!r}.")
        hosts = {
            parse_host_name(_as_in_url(name).encode("idna").decode()) for name in (*names, self.host, *_LOOPBACK_NAMES)
        }
        return Access(hosts, not self.is_loopback, token)

    def listen(self) -> tuple[socket.socket, str]:
        """Also return the URL."""
        try:
            listener = socket.create_server((self.number, self.port), family=self.family)
        except OSError as error:
            reason = os.strerror(error.errno or 0)
            raise ClxError(f"clx cannot listen on {self.host}, port {self.port}: {reason}.") from None
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if sys.platform == "linux":
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _SEND_TIMEOUT_MS)
        return listener, f"http://{_as_in_url(self.host)}:{listener.getsockname()[1]}"


def _as_in_url(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host
