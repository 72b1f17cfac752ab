"""Codecs for the charsets of mail.

Mail clients declare a standard charset and write its vendor's superset: ISO-2022-JP with ① and 髙, Big5 with €.
The WHATWG Encoding Standard defines these supersets.
"""

import codecs
import re
from collections.abc import Buffer
from functools import lru_cache, partial
from typing import cast

import webencodings

# Names that are not WHATWG labels: those of Windows code pages, and Python's for ISO-2022-JP.
_ALIASES = {
    **dict.fromkeys(("iso2022-jp", "iso-2022-jp-ms", "cp50220", "cp50221"), "iso-2022-jp"),
    **dict.fromkeys(("eucjp-ms", "eucjp-win", "cp51932"), "euc-jp"),
    "windows-936": "gbk",
    "x-windows-949": "euc-kr",
}
_INCOMPLETE_IN_PYTHON = ("big5", "euc-jp", "gb18030", "gbk", "iso-2022-jp")
_ISO_2022_DESIGNATION = re.compile(rb"\x1b(?:(?P<japanese>\$[@B]|\(I)|\$\)C)")
# WHATWG treats two adjacent escape sequences as an error. Joined encoded words always have them.
_REDUNDANT_ESCAPE = re.compile(rb"\x1b[$(][@BIJ](?=\x1b[$(])")


def find_declared_codec(data: bytes, charset: str | None) -> codecs.CodecInfo | None:
    """Return the codec that `data` declares by its ISO 2022 escape sequences, or else the one for `charset`."""
    codec = find_superset_codec(charset or "")
    if (codec is None or "2022" not in codec.name) and data.isascii() and (match := _ISO_2022_DESIGNATION.search(data)):
        return find_superset_codec("iso-2022-jp" if match["japanese"] else "iso-2022-kr")
    return codec


@lru_cache(maxsize=256)
def find_superset_codec(charset: str) -> codecs.CodecInfo | None:
    """Return the codec for the superset of `charset`. Return None if it is unknown, or is MIME's default, ASCII."""
    name = charset.partition("*")[0].strip().lower()  # An encoded word may name a language after `*`.
    try:
        if name not in _ALIASES and webencodings.lookup(name) is None:
            b"a".decode(name, "replace")  # Raises LookupError for a binary codec, such as `zip`.
            name = codecs.lookup(name).name.replace("_", "-")
        if name in ("ascii", "us-ascii"):
            return None
        encoding = webencodings.lookup(_ALIASES.get(name, name))
        # Python's UTF-16 honours the byte-order mark. WHATWG bans ISO-2022-KR and HZ, which mail uses.
        if encoding is None or name == "utf-16" or encoding.name == "replacement":
            return codecs.lookup(name)
    except (LookupError, ValueError):
        return None
    codec = cast(codecs.CodecInfo, encoding.codec_info)
    if encoding.name in _INCOMPLETE_IN_PYTHON:
        return codecs.CodecInfo(codec.encode, partial(_decode_whatwg, encoding.name), name=codec.name)
    return codec


def _decode_whatwg(label: str, data: Buffer, errors: str = "strict") -> tuple[str, int]:
    """Decode with turbohtml's codec for `label`, which has no strict mode of its own."""
    import turbohtml.detect  # noqa: F401  # Registers the `whatwg-*` codecs.

    text = _REDUNDANT_ESCAPE.sub(b"", data).decode(f"whatwg-{label}")
    if errors == "strict" and "\ufffd" in text:
        raise UnicodeError(f"the bytes are not valid {label}")
    return text, memoryview(data).nbytes
