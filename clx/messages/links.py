"""Finds links and mail addresses."""

import re

_LETTER = "0-9A-Za-zÀ-ÖØ-öø-ɏ"
# A link ends at the scripts that are written without spaces, and at their punctuation and Arabic's.
_PART = r"[!#-'*-;=?-Z\\^-~À-\u052f]"
_REST = rf"(?:{_PART}|\({_PART}*+\))++"
_ADDRESS = rf"[{_LETTER}_][{_LETTER}_.%+-]{{0,63}}+@(?:[{_LETTER}-]{{1,63}}+\.){{1,8}}(?:[a-z]{{2,24}}+|[A-Z]{{2,24}}+)"
_LINK = re.compile(
    rf"(?ai:https?|ftp)://{_REST}"
    rf"|(?<![{_LETTER}_@#])(?:(?ai:www)\.(?=[\w-]{{1,63}}+\.\w){_REST}|(?ai:mailto):{_REST}"
    rf"|cid:(?=[\w-]{{0,63}}[@.\d]\w){_REST}|{_ADDRESS}(?![{_LETTER}]))"
)
_SIGNS = ("@", "://", "ww.", "WW.", "wW.", "Ww.", "cid:", "to:", "TO:", "To:", "tO:")
_TOKEN = re.compile(r"[^ \n]+")
_WORD = re.compile(r"[^\W\d_]")
_REACH = 64  # characters of a link that may stand before its sign
ADDRESS = re.compile(rf"[{_LETTER}_]@[{_LETTER}-]{{1,63}}+\.[{_LETTER}]")


def links(text: str) -> list[tuple[int, int]]:
    """The start and end of each link and address, with its brackets and without the sentence's punctuation."""
    found: list[tuple[int, int]] = []
    done = tried = 0
    for sign in _signs(text):
        if sign < done:
            continue
        first = max(done, tried, sign - _REACH)
        first, tried = max(first, text.rfind(" ", first, sign) + 1), sign + 1
        if link := next(filter(None, (_LINK.match(text, at) for at in range(first, sign + 1))), None):
            start = link.start()
            end = start + len(link[0].rstrip(".,;:!?'*»"))
            if start > done and text[start - 1] + text[end : end + 1] in ("<>", "[]", "()"):
                start, end = start - 1, end + 1
            found.append((start, done := end))
    return found


def _signs(text: str) -> list[int]:
    """The places near which a link may start. `find` is many times as fast as a regular expression."""
    places = []
    for sign in _SIGNS:
        at = text.find(sign) if sign[0] in text and sign[-1] in text else -1
        while at >= 0:
            places.append(at)
            at = text.find(sign, at + 1)
    return sorted(places)


def between_links(text: str) -> list[tuple[int, int]]:
    """The start and end of each stretch that is no link."""
    edges = [0, *(edge for link in links(text) for edge in link), len(text)]
    return list(zip(edges[::2], edges[1::2], strict=True))


def has_letter(text: str, stretches: list[tuple[int, int]]) -> bool:
    return any(_WORD.search(text, start, end) for start, end in stretches)


def has_word(text: str) -> bool:
    """Whether there is a letter outside the links."""
    tokens = (token[0] for token in _TOKEN.finditer(text) if _WORD.search(token[0]))
    return any(token.rstrip(",.!?").isalpha() or has_letter(token, between_links(token)) for token in tokens)
