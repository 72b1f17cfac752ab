"""JSON responses, and the response for each kind of exception."""

import json
import logging
import traceback
from collections.abc import Mapping
from typing import Any

import msgspec
from aiohttp import web

from clx.errors import ClxError

JSON = "application/json"
_log = logging.getLogger("clx.server")


class HttpError(Exception):
    """An error whose `message` is sent to the client with `status`. A `ClxError` has status 400."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


def build_json_response(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    body = json.dumps(msgspec.to_builtins(value)).encode()
    return web.Response(body=body, status=status, headers=headers, content_type=JSON)


def build_error_response(error: Exception) -> web.Response:
    if isinstance(error, HttpError):
        return build_json_response({"error": str(error)}, error.status, error.headers)
    if isinstance(error, ClxError):
        return build_json_response({"error": str(error)}, 400)
    # The exception's message may quote a text, so only its type and traceback are logged.
    _log.error("%s in a request\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return build_json_response({"error": "The server failed. Its log says where."}, 500)
