"""The backslash escapes that Android's and Apple's strings share."""

import re

_ESCAPE = re.compile(r"\\(?:[uU]([\da-fA-F]{4})|([0-3][0-7]{2})|(.))", re.DOTALL)
_LETTERS = {"n": "\n", "t": "\t", "r": "\r"}


def unescaped(text: str) -> str:
    """Two escapes may be the halves of one character, as in UTF-16."""
    if "\\" not in text:
        return text
    return _ESCAPE.sub(_character, text).encode("utf-16-le", "surrogatepass").decode("utf-16-le", "ignore")


def _character(escape: re.Match[str]) -> str:
    hexadecimal, octal, letter = escape.groups()
    return _LETTERS.get(letter, letter) if letter else chr(int(octal, 8) if octal else int(hexadecimal, 16))
