"""One email's headers and body as text, whatever their MIME structure, encodings and charsets."""

import base64
import codecs
import re
from contextlib import suppress
from email import errors, policy
from email.header import decode_header
from email.message import Message
from email.parser import BytesParser
from functools import lru_cache
from typing import Any, cast

from clx.io.charsets import find_declared_codec
from clx.messages.headers import SUBJECT_PREFIX, is_reply_line
from clx.messages.markup import visible_text

_ENCODED_WORD = r"=\?[^?\s]+\?[BbQq]\?[ ->@-~]*\?="
_ENCODED_WORDS = re.compile(rf"{_ENCODED_WORD}(?:\s*{_ENCODED_WORD})*")
_CHARSET = re.compile(r'(?i)charset\s*=\s*["\']?([\w.:-]+)')
_LONGEST_STUB = 500  # characters
_TELLING = 16  # bytes beyond ASCII. Fewer, in a charset of East Asia, may be valid UTF-8 by chance.
_BROKEN = (
    errors.NoBoundaryInMultipartDefect,
    errors.StartBoundaryNotFoundDefect,
    errors.CloseBoundaryNotFoundDefect,
    errors.InvalidBase64LengthDefect,
)
_DAMAGED = "a damaged structure, read as far as it goes"


class Mail:
    """`fallback` is tried for text that is not in its stated charset. `faults` says what was guessed or is missing."""

    def __init__(self, source: bytes, fallback: codecs.CodecInfo | None) -> None:
        self.faults: set[str] = set()
        self._fallback, self._source = fallback, source.lstrip()
        self.message = BytesParser().parsebytes(re.split(rb"\n\r?\n", self._source, maxsplit=1)[0], headersonly=True)

    def header(self, name: str, message: Message | None = None) -> str:
        """The decoded values of all the headers of that name. `policy.default` would lose bytes in a wrong charset."""
        message = self.message if message is None else message
        raw = ", ".join(value for key, value in message.raw_items() if key.lower() == name.lower())
        if not raw.isascii() or "\x1b" in raw:
            raw = self._decoded(raw.encode("ascii", "surrogateescape"), _charset(message))
        return " ".join(_ENCODED_WORDS.sub(self._decoded_words, raw).split())

    def body_and_text(self) -> tuple[str, str]:
        """The body, and the subject with the body."""
        # The default policy parses headers strictly, and fails in many ways on odd ones. The older one does not.
        for rules in (_POLICY, policy.compat32):
            with suppress(Exception):
                body, text = self._read(BytesParser(policy=rules).parsebytes(self._source))
                if not body:
                    self.faults.add("no text in the body")
                return body, text
        self.faults.add("a body that cannot be read")
        return "", self.header("subject")

    def _read(self, message: Message) -> tuple[str, str]:
        subject, body = self.header("subject", message), self._body(message)
        if body and self._is_automatic_reply(
            message
        ):  # Its subject and its attachment are the message that it answers.
            return body, body
        is_reply = subject and self.header("in-reply-to", message) and not SUBJECT_PREFIX.match(subject)
        heading = f"Re: {subject}" if is_reply else subject
        inner_body, inner_text = next((read for read in map(self._read, _forwarded(message)) if read[1]), ("", ""))
        if inner_text and not body:
            return inner_body, inner_text
        first, _, rest = body.partition("\n")
        # Below a subject, a help desk's line would seem to end a reply.
        words = rest.lstrip() if heading and is_reply_line(first) else body
        return body, "\n\n".join(filter(None, (heading, words, inner_text and f"{_FORWARD_RULE}\n{inner_text}")))

    def _is_automatic_reply(self, message: Message) -> bool:
        """Return whether `message` is an automatic reply by RFC 3834, or a delivery or read report by RFC 6522."""
        is_auto_replied = self.header("auto-submitted", message).lower().startswith("auto-replied")
        return is_auto_replied or message.get_content_type() == "multipart/report"

    def _body(self, part: Message) -> str:
        if part.get_content_disposition() == "attachment" or part.get_content_maintype() not in ("text", "multipart"):
            return ""
        text = self._joined(part) if part.is_multipart() else self._text(part)
        if any(isinstance(defect, _BROKEN) for defect in part.defects):
            self.faults.add(_DAMAGED)
        return text

    def _joined(self, whole: Message) -> str:
        parts = _parts(whole)
        if whole.get_content_subtype() != "alternative":  # A named part after the first is a file that is shown inline.
            shown = (part for number, part in enumerate(parts) if not (number and part.get_filename()))
            return "\n\n".join(filter(None, map(self._body, shown)))
        texts = filter(None, map(self._body, sorted(parts, key=lambda part: part.get_content_type() != "text/plain")))
        plain = next(texts, "")
        rich = next(texts, "") if len(plain) <= _LONGEST_STUB else ""
        return rich if rich and _is_stub(plain, rich) else plain

    def _text(self, part: Message) -> str:
        """A multipart whose boundary is missing is read as plain text."""
        kind = part.get_content_subtype() if part.get_content_maintype() == "text" else "plain"
        if kind not in ("plain", "html", "markdown"):
            return ""
        text = self._decoded(cast(bytes, part.get_payload(decode=True) or b""), _charset(part))
        text = re.sub("\r\n?", "\n", text.replace("\0", ""))
        if kind == "html":
            text = visible_text(text)
        elif str(part.get_param("format")).lower() == "flowed":
            text = _unflowed(text, str(part.get_param("delsp")).lower() == "yes")
        return text.strip()

    def _decoded_words(self, words: re.Match[str]) -> str:
        """Neighbouring encoded words are decoded together, as some writers split a character between two."""
        try:
            return "".join(self._decoded(data, charset) for data, charset in decode_header(words[0]))
        except (errors.HeaderParseError, AttributeError):
            return words[0]

    def _decoded(self, data: bytes, charset: str | None) -> str:
        """Valid UTF-8 overrules the stated charset, which is often only a mail program's default."""
        stated, utf8 = find_declared_codec(data, charset), data.decode("utf-8-sig", "replace")
        errors_in_utf8, beyond_ascii = utf8.count("\ufffd"), len(data) - len(utf8.encode("ascii", "ignore"))
        single_bytes = stated is None or stated.name.startswith(("cp125", "iso8859", "koi8"))
        if not errors_in_utf8 and (beyond_ascii >= _TELLING or (single_bytes and beyond_ascii) or stated is None):
            return utf8
        for codec in filter(None, (stated, self._fallback)):
            with suppress(UnicodeError):
                text: str = codec.decode(data)[0]
                return text.removeprefix("\ufeff")
        self.faults.add("a wrong or unknown charset, so that some letters may be wrong")
        if stated is None or stated.name == "utf-8":
            mostly_utf8 = len(utf8) - len(utf8.encode("ascii", "ignore")) > 2 * errors_in_utf8
            return utf8 if mostly_utf8 else data.decode("cp1252", "replace")
        return str(stated.decode(data, "replace")[0])


# The default policy parses a header anew at each look, which would take most of the time.
_FORWARD_RULE = "---------- Forwarded message ----------"
_POLICY: Any = policy.default.clone(header_factory=lru_cache(maxsize=256)(policy.default.header_factory))


def _charset(part: Message) -> str | None:
    """`get_content_charset` raises errors on some odd headers."""
    stated = _CHARSET.search(str(part.get("content-type")))
    return stated[1] if stated else None


def _parts(whole: Message) -> list[Message]:
    return cast(list[Message], whole.get_payload()) if whole.is_multipart() else []


def _forwarded(part: Message) -> list[Message]:
    """The messages that are attached, but not those that are attached to them."""
    if part.get_content_type() not in ("message/rfc822", "message/global"):
        return [message for inner in _parts(part) for message in _forwarded(inner)]
    if str(part["content-transfer-encoding"]).strip().lower() != "base64":
        return _parts(part)
    # MIME forbids this, so the parser has taken the base64 for a message with no headers.
    return [BytesParser().parsebytes(base64.b64decode(f"{inner.get_payload()}==")) for inner in _parts(part)]


def _is_stub(plain: str, rich: str) -> bool:
    """Whether a short plain alternative only points to the other, as "View this mail in a browser" does."""
    words = re.findall(r"[^\W_]+", re.sub(r"https?://\S+", "", plain).casefold())
    return len(rich) > 3 * len(plain) or 2 * sum(map(rich.casefold().__contains__, words)) <= len(words)


def _unflowed(text: str, delete_space: bool) -> str:
    """Undo RFC 3676's wrapping: a line that ends in a space goes on in the next, if that is quoted as deeply."""
    paragraphs: list[list[str]] = []
    open_depth = None
    for line in text.split("\n"):
        words = line.lstrip(">")
        depth, words = len(line) - len(words), words.removeprefix(" ")
        if depth != open_depth or words == "-- ":
            paragraphs.append([">" * depth + " " * bool(depth and words)])
        open_depth = depth if words.endswith(" ") and words != "-- " else None
        paragraphs[-1].append(words[:-1] if delete_space and open_depth is not None else words)
    return "\n".join(map("".join, paragraphs))
