"""Reading and validating a request's body, within the limits on its size and its time."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import msgspec
from aiohttp import HttpVersion11, web
from aiohttp.http import HttpProcessingError

from clx.errors import ClxError, require
from clx.server.responses import HttpError
from clx.server.schemas import BODY_TIMEOUT, MOST_BYTES, MOST_FILE_BYTES, FileQuery

FORM_DATA = "multipart/form-data"
_MAX_FORM_FIELDS = 100
_SURROGATE = re.compile("[\ud800-\udfff]")  # aiohttp decodes each invalid byte as one.


class _Form(NamedTuple):
    content: bytes
    filename: str
    fields: list[tuple[str, Any]]


async def read_json_body(request: web.BaseRequest) -> bytes:
    require(not request.query_string, "Give the options in the JSON body, and none in the URL.")
    return await _receive_body(request, MOST_BYTES, _read_bytes)


async def read_upload(request: web.BaseRequest) -> tuple[FileQuery, bytes]:
    """Return the options and the file, which is the whole body or else the file part of a form."""
    if request.content_type == FORM_DATA:
        form = await _receive_body(request, MOST_FILE_BYTES, _read_form)
    else:
        form = _Form(await _receive_body(request, MOST_FILE_BYTES, _read_bytes), "", [])
    grouped: dict[str, list[Any]] = {}
    for name, value in (*request.query.items(), *form.fields):
        grouped.setdefault(name, []).append(value)
    text_columns = grouped.pop("text", [])
    for name, values in grouped.items():
        require(len(values) == 1, f"The option {name[:40]!r} is given {len(values)} times. Give it once.")
    options = {"name": form.filename, "text": text_columns} | {name: value for name, [value] in grouped.items()}
    query = _validate_value(options, FileQuery, strict=False)
    require(not _SURROGATE.search(query.name), f"The file's name {query.name!r} is not in UTF-8.")
    return query, form.content


def parse_json[T](body: bytes, schema: type[T]) -> T:
    with suppress(ValueError):
        return msgspec.json.decode(body, type=schema)
    try:  # Python's slower parser also accepts a byte-order mark, and the lone surrogate that ends a truncated text.
        value = json.loads(body)
    except (ValueError, RecursionError) as error:
        raise ClxError(f"The body is not JSON: {error}.") from None
    return _validate_value(value, schema)


def _validate_value[T](value: Any, schema: type[T], strict: bool = True) -> T:
    try:
        return msgspec.convert(value, schema, strict=strict)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise ClxError(f"{str(error)[:300]}. /openapi.json describes the request.") from None


async def _receive_body[T](
    request: web.BaseRequest, max_bytes: int, read: Callable[[web.BaseRequest, int], Awaitable[T]]
) -> T:
    """Check the headers, and only then ask a client that sent `Expect: 100-continue` for the body."""
    if request.headers.get("Content-Encoding", "identity") != "identity":
        raise HttpError(415, "Send the body without compression.")
    try:
        _check_size(request.content_length or 0, max_bytes)
        if request.content.is_eof():  # The whole body is buffered, so a timer would only cost time.
            return await read(request, max_bytes)
        if request.headers.get("Expect", "").lower() == "100-continue" and request.version == HttpVersion11:
            assert request.transport
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        async with asyncio.timeout(BODY_TIMEOUT):
            return await read(request, max_bytes)
    except web.HTTPRequestEntityTooLarge:
        raise HttpError(413, f"The request is too large. The limit is {max_bytes:,} bytes.") from None
    except TimeoutError:
        raise HttpError(408, f"The request did not arrive within {BODY_TIMEOUT} seconds.") from None
    except (web.RequestPayloadError, HttpProcessingError):
        raise ClxError("The body's chunks or parts are malformed.") from None


def _check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise web.HTTPRequestEntityTooLarge(max_bytes, size)


async def _read_bytes(request: web.BaseRequest, max_bytes: int) -> bytes:
    chunks, size = [], 0
    while chunk := await request.content.readany():
        chunks.append(chunk)
        _check_size(size := size + len(chunk), max_bytes)
    return b"".join(chunks)


async def _read_form(request: web.BaseRequest, max_bytes: int) -> _Form:
    try:
        parts = await request.clone(client_max_size=max_bytes, client_max_fields=_MAX_FORM_FIELDS).post()
    except (ValueError, LookupError, RuntimeError, AssertionError):  # aiohttp raises each for some malformed form.
        raise ClxError(f"The body is not valid {FORM_DATA}.") from None
    files = [part for part in parts.values() if isinstance(part, web.FileField)]
    fields = [(name, part) for name, part in parts.items() if not isinstance(part, web.FileField)]
    with ExitStack() as stack:
        for part in files:
            stack.enter_context(part.file)
        require(len(files) == 1, f"The form has {len(files)} files. Send one, as with curl -F file=@inbox.csv.")
        return _Form(files[0].file.read(), files[0].filename, fields)
