"""The text that a reader sees in HTML, with quotes and signatures marked as plain mail marks them."""

import re
import threading
from collections.abc import Iterator, Mapping
from html import unescape
from html.entities import html5
from typing import Any

_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "pre", "hr"}
_BLOCKS = _PARAGRAPHS | {
    *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd", "details", "div", "dl", "dt"),
    *("fieldset", "figcaption", "figure", "footer", "form", "header", "legend", "li", "main", "nav", "ol", "option"),
    *("section", "summary", "table", "tr", "ul"),
}
_CELLS = {"td", "th", "button", "textarea"}
# <head> is not here, because the parser leaves a body in it if it is not closed.
_UNSEEN = {"script", "style", "title", "template", "xml", "svg", "iframe", "noembed", "noframes"}
_INLINE = "a|abbr|b|big|cite|code|del|em|font|html|i|img|ins|label|mark|s|small|span|strike|strong|sub|sup|tt|u|o:p"
_SHOWN = "|".join([*sorted(_BLOCKS), _INLINE, "td|th"])
_OTHER = r"br|wbr|col|colgroup|head|input|button|link|meta|noscript|tbody|tfoot|thead|[a-z]\d?:\w++"
_RAW = "script|style|title"
_ATTRIBUTES = r"(?:\s[^<>=]*+=[^<>]*+|\s++hidden)?\s*+/?>"
_DEEPEST = 1000  # elements: the parser searches all that are open for each stray end tag
_DEEPEST_QUOTE = 8
_IDLE = threading.local()  # Each thread keeps its parser, which takes longer to make than a short mail to read.

_DOCUMENT = re.compile(
    r"[\s\ufeff]*+(?:<\?xml[^<>]*+>\s*+)?<(?:!doctype\s+html|!--|(?:html|head|body|meta|style|div|p|table)[\s>])",
    re.I | re.A,
)
_EVIDENCE = re.compile(
    rf"<(?:/(?:{_SHOWN})\s*+>|br\s*+/?>|(?:{_SHOWN}|br|meta)\s++[\w-]++=[^<>]*+>|!doctype\s+html[^<>]*+>\s*+<)",
    re.I | re.A,
)
_OPENING = re.compile(r"[\s\ufeff]*+<(?:(?:html|body)>\s*+<|(?:p|div)>\S|style[^<>]*+>[^<]*+</style>)", re.I | re.A)
_END_TAG = re.compile(r"</([a-z][\w:]*+)", re.I | re.A)
_OPTIONAL_END = {"p", "li", "dd", "dt", "tr", "td", "th", "option"}
_ADDRESS = re.compile(r"<(?=[^\s<>@/!]*+(?:@|(?<=:)//))")
_STRAY = re.compile(
    rf"(<!--(?:[^<-]|-(?!->)|<(?!!--))*+-->|<({_RAW})\b[^<>]*+>[^<]*+</\2>)"
    rf"|<(?!/?(?:{_SHOWN}|{_OTHER}){_ATTRIBUTES}|!doctype|!\[)",
    re.I | re.A,
)
_TAG = re.compile(
    rf"<!--(?:-?>|.*?(?:--!?>|\Z))|<({_RAW})(?=[\s>]).*?(?:</\1[^>]*+>?|\Z)"
    r"""|</?([a-z][^\s/>]*+)(?:=\s*+"[^"]*+"?|=\s*+'[^']*+'?|[^>])*+>?|<[!?/][^>]*+>?""",
    re.I | re.S | re.A,
)
_ENTITY = re.compile(r"&(?:#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6}|([a-zA-Z][a-zA-Z0-9]{1,30}));")
_LOOSE_ENTITY = re.compile(r"&(?:#[0-9]{1,20}|#[xX][0-9a-fA-F]{1,20}|[a-zA-Z][a-zA-Z0-9]{1,30});?")
_UNREADABLE = re.compile("[\0\ud800-\udfff]")
_HIDDEN = re.compile(
    r"(?<![\w-])(?:display\s*+:\s*+none|visibility\s*+:\s*+hidden|opacity\s*+:\s*+0(?:\.0++)?+(?![.\d]))"
)
_FLAT = re.compile(r"(?<![\w-])(?:max-)?height\s*+:\s*+0(?![.\d])")
_ROLES = {
    **dict.fromkeys(["preheader", "mcnpreviewtext"], "hidden"),
    **dict.fromkeys(["gmail_quote", "protonmail_quote", "moz-forward-container", "appleoriginalcontents"], "wrapper"),
    **dict.fromkeys(["yahoo_quoted", "olk_src_body_section", "mail-editor-reference-message-container"], "quote"),
    **dict.fromkeys(["gmail_signature", "moz-signature", "signature", "applemailsignature"], "signature"),
    **dict.fromkeys(["ms-outlook-mobile-signature", "protonmail_signature_block", "ymail_signature"], "signature"),
    "divrplyfwdmsg": "history",
}
"""By class or id. A wrapper is a quote unless it has one: then the rest of it may be answers. Outlook marks only the
start of the history."""
_ROLE = re.compile(rf"(?:(?<![\w-])|(?<=x_)|(?<=[0-9a-f])(?=yahoo))({'|'.join(_ROLES)})(?![\w-])")


def is_html(source: str) -> bool:
    """Whether the text is marked up, and does not merely have a `<` or name a tag."""
    return "<" in source and bool(_EVIDENCE.search(source) or _OPENING.match(source))


def visible_text(source: str) -> str:
    """What a reader sees of HTML. Other text only has its entities decoded."""
    if is_html(source):
        page = vars(_IDLE).pop("page", None) or _Page()
        _render(source, page)
        text = page.text()
        page.reset(loose=False)
        _IDLE.page = page
        return text
    return _ENTITY.sub(_decoded, source) if "&" in source else source


def visible_extents(source: str) -> list[tuple[int, int]]:
    """The start and end in `source` of each character of `visible_text(source)`. Layout has an empty extent."""
    if not is_html(source):
        return [(start, end) for _, start, end in _characters(source, 0, len(source), _ENTITY)]
    # The parser gives no positions, so what it read is matched with what stands between the tags.
    page = _RecordedPage()
    masked = _render(source, page)
    gaps = [0, *(edge for tag in _TAG.finditer(masked) for edge in tag.span()), len(source)]
    written = [
        item
        for start, end in zip(gaps[::2], gaps[1::2], strict=True)
        for item in _characters(source, start, end, _LOOSE_ENTITY)
    ]
    letters, at, shown = "".join(item[0] for item in written), 0, []
    for piece, seen in page.pieces:
        for letter in "".join(piece.split()):
            if (found := letters.find(letter, at, at + 10_000)) >= 0:
                at = found + 1
                if seen:
                    shown.append(written[found])
    extents, at, end = [], 0, 0
    for letter in page.text():
        start = end
        if at < len(shown) and shown[at][0] == letter:
            (_, start, end), at = shown[at], at + 1
        extents.append((start, end))
    return extents


def _decoded(entity: re.Match[str]) -> str:
    return html5.get(f"{entity[1]};", entity[0]) if entity.lastindex else unescape(entity[0])


def _characters(source: str, start: int, end: int, entities: re.Pattern[str]) -> Iterator[tuple[str, int, int]]:
    for entity in entities.finditer(source, start, end):
        if (decoded := _decoded(entity)) != entity[0]:
            yield from ((source[at], at, at + 1) for at in range(start, entity.start()))
            yield from ((letter, *entity.span()) for letter in decoded)
            start = entity.end()
    yield from ((source[at], at, at + 1) for at in range(start, end))


class _TooDeepError(Exception):
    pass


class _Page:
    """A parser target that lays out lines."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self.data = self.parts.append
        self.parser: Any = None
        self.closed_tags: set[str] | None = None

    def reset(self, loose: bool, source: str = "") -> None:
        """Start the page `source`. `loose` is for plain text with some tags, whose line breaks count."""
        self.source, self.closed_tags = source, None
        self.parts.clear()
        self.lines: list[str] = []
        self.steps: dict[int, int] = {}  # by how much the depth of quoting changes at a line
        self.open: list[tuple[str, int] | None] = []  # each element's role, and where it began
        self.quotes: list[bool] = []  # for each open quote or wrapper, whether it counts as a quote
        self.hidden, self.signing, self.verbatim = False, False, int(loose)

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        if len(self.open) > _DEEPEST:
            raise _TooDeepError
        if self.hidden:
            return self.open.append(None)
        role = _role(tag, attributes) if attributes else _PLAIN_ROLES.get(tag)
        if role == "hidden" and (tag in _UNSEEN or self._is_closed(tag)):
            self.hidden = True
            return self.open.append((role, len(self.parts)))
        if role == "hidden":  # Prose that mentions such a tag would lose all that follows it.
            role = None
        if tag == "br":
            if not self._end_line():
                self.lines.append("")
        elif tag in _BLOCKS or (role and role != "verbatim"):
            self._end_line(tag in _PARAGRAPHS)
        elif tag in _CELLS:
            self.parts.append(" ")
        if role in ("quote", "wrapper"):
            if self.quotes and role == "quote":
                self.quotes[-1] = False
            self.quotes.append(True)
        elif role == "history":
            self._step(len(self.lines), 1)
        elif role == "signature":
            self.signing = True
        elif role == "verbatim":
            self.verbatim += 1
        return self.open.append((role, len(self.lines)) if role else None)

    def end(self, tag: str) -> None:
        role, start = (self.open.pop() if self.open else None) or ("", 0)
        if role == "hidden":
            self.hidden = False
            del self.parts[start:]
        elif self.hidden:
            return
        elif tag in _BLOCKS or (role and role != "verbatim"):
            self._end_line(tag in _PARAGRAPHS)
        elif tag in _CELLS:
            self.parts.append(" ")
        if role in ("quote", "wrapper") and (self.quotes.pop() or role == "quote"):
            self._step(start, 1)
            self._step(len(self.lines), -1)
        elif role == "signature":
            self.signing = False
        elif role == "verbatim":
            self.verbatim -= 1

    def close(self) -> None:
        self._end_line()

    def text(self) -> str:
        lines: list[str] = []
        depth, last, blank = 0, 0, False
        for row, line in enumerate(self.lines):
            depth += self.steps.get(row, 0)
            if line:
                if blank and lines:
                    lines.append(("> " * min(depth, last, _DEEPEST_QUOTE)).rstrip())
                lines.append("> " * min(depth, _DEEPEST_QUOTE) + line)
                last = depth
            blank = not line
        return "\n".join(lines)

    def _is_closed(self, tag: str) -> bool:
        """Return whether the source has an end tag of this name, or the element needs none."""
        if self.closed_tags is None:
            self.closed_tags = set(map(str.lower, _END_TAG.findall(self.source)))
        return tag in self.closed_tags or (tag in _OPTIONAL_END and bool(self.closed_tags))

    def _step(self, row: int, step: int) -> None:
        self.steps[row] = self.steps.get(row, 0) + step

    def _end_line(self, paragraph: bool = False) -> bool:
        """Returns whether the line had any text."""
        text = "".join(self.parts)
        self.parts.clear()
        if found := bool(text and not text.isspace()):
            for raw in text.strip("\n").split("\n") if self.verbatim else [text]:
                line = " ".join(raw.split())
                if self.signing and line:
                    self.signing = False
                    if self.lines and self.lines[-1] in ("--", "-- "):
                        self.lines[-1] = "-- "
                    else:
                        self.lines.append("-- ")
                    if line == "--":
                        continue
                self.lines.append("-- " if line == "--" and raw[-1] in " \xa0" else line)
        if paragraph:
            self.lines.append("")
        return found


class _RecordedPage(_Page):
    """Also keeps each piece of text that the parser gave, with whether it is seen."""

    def reset(self, loose: bool, source: str = "") -> None:
        super().reset(loose, source)
        self.pieces: list[tuple[str, bool]] = []
        self.data, self.raw = self._record, False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self.raw = tag in _RAW.split("|")
        super().start(tag, attributes)

    def end(self, tag: str) -> None:
        self.raw = False
        super().end(tag)

    def _record(self, piece: str) -> None:
        self.parts.append(piece)
        if not self.raw:
            self.pieces.append((piece, not self.hidden))


_PLAIN_ROLES = {**dict.fromkeys(_UNSEEN, "hidden"), "blockquote": "quote", "pre": "verbatim"}


def _role(tag: str, attributes: Mapping[str, str]) -> str | None:
    style = attributes.get("style", "").lower()
    if tag in _UNSEEN or "hidden" in attributes:
        return "hidden"
    if style and tag not in ("html", "body"):  # Those are hidden only until a script has run.
        hidden = ("display" in style or "hidden" in style or "opacity" in style) and _HIDDEN.search(style)
        if hidden or ("overflow" in style and "hidden" in style and _FLAT.search(style)):
            return "hidden"
    if tag == "blockquote":  # Gmail indents with one that has no border.
        return None if "40px" in style and "border:none" in style.replace(" ", "") else "quote"
    names = f"{attributes.get('class', '')} {attributes.get('id', '')}"
    if len(names) > 9 and (known := _ROLE.search(names.lower())):
        return _ROLES[known[1]]
    return "verbatim" if tag == "pre" or (tag in _BLOCKS and "space:pre" in style.replace(" ", "")) else None


def _render(source: str, page: _Page) -> str:
    """Lay out the source on the page. Returns the source with NUL for each `<` that is text."""
    from lxml import etree  # Plain text is spared this import.

    masked, loose = _UNREADABLE.sub(" ", source), not _DOCUMENT.match(source.lstrip("\ufeff"))
    loose = loose or ("</" not in source and source.lstrip("\ufeff").startswith(("<p> ", "<div> ")))  # a mention
    masked = _STRAY.sub(lambda found: found[1] or "\0", masked) if loose else _ADDRESS.sub("\0", masked)

    def parse(markup: str) -> None:
        page.reset(loose, markup)
        if page.parser is None:
            page.parser = etree.HTMLParser(target=page, encoding="utf-8", huge_tree=True, no_network=True)  # type: ignore[arg-type]
        etree.fromstring(markup.lstrip("\ufeff").replace("\0", "&lt;").encode() or b" ", page.parser)

    try:
        parse(masked)
    except _TooDeepError:
        page.parser = None
        parse("<br>" + _TAG.sub(_flattened, masked).replace("<", "\0").replace("\0br>", "<br>"))
    return masked


def _flattened(tag: re.Match[str]) -> str:
    name = (tag[2] or "").lower()
    return "<br>" if name in _BLOCKS or name == "br" else " " * (name in _CELLS)
