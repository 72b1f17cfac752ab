"""Splits a plain-text mail into its new message, subject, signature and quoted messages."""

import re
from itertools import accumulate, pairwise, takewhile
from typing import NamedTuple

from clx.messages import phrases
from clx.messages.headers import (
    BLANKS,
    DECORATION,
    LONGEST_PHRASE_LINE,
    SUBJECT_PREFIX,
    HeaderBlock,
    folded,
    header_block,
    inner_breaks,
    introduces,
    is_attribution,
    is_framed_attribution,
    is_reply_line,
    is_wrapped,
    may_be_attribution,
    rule,
)
from clx.messages.kinds import Kind
from clx.messages.labelled_lines import split_labelled_lines
from clx.messages.links import has_word

Line = tuple[int, str]
"""A row, and the end of its text: quotation marks and labels are only ever taken from the front."""

_MAX_DEPTH = 6  # All messages that are quoted more deeply form one section.
_LONGEST_SUBJECT = 150  # characters
_CLOSINGS = phrases.spellings(phrases.CLOSINGS)
_SENT_FROM = tuple(phrases.spellings(phrases.SENT_FROM))
_SENT_FROM_STARTS = {phrase[:4] for phrase in _SENT_FROM}
_DEVICE, _DEVICE_WORDS = re.compile("|".join(phrases.DEVICES)), set(phrases.DEVICE_WORDS)
_POSTSCRIPT = re.compile(
    r"[(*_]?(?:(?:p\.? ?){1,3}[sd][.:,：]|p?p\.?s |n\.?b[.:]|з\.?ы[.: ]|追伸|附言|추신|ปล "
    rf"|(?:{'|'.join(map(re.escape, phrases.POSTSCRIPTS))})(?:\s?[.:,：，]| [–-] |$))",
    re.I,
)
_NOT_QUOTE = re.compile(r">(?: ?[=$€£]? ?[0-9]|[:;._<(]|[^<]*+(?<! )<(?!\w))")  # "> 50 euros", ">:(", ">Title<"
_WORDS = re.compile(r"[\u0e00-\u0eff]{1,4}|[\u3040-\u9fff]{1,2}|[^\s\u0e00-\u0eff\u3040-\u9fff]+")
_LINK_AFTER = re.compile(r" ?[<(]?https?://\S*$")


class Section(NamedTuple):
    """Lines of one kind, each with its offset in the text. `depth` is 0 in the new message and 1 in what it quotes."""

    kind: Kind
    depth: int
    lines: list[tuple[int, str]]


class _Message(NamedTuple):
    """A message's subject, body and signature, and the `rows` and `lines` of what it quotes."""

    subject: list[Line]
    body: list[Line]
    signature: list[Line]
    rows: range | list[int]
    lines: list[str]


def split_mail(text: str) -> list[Section] | None:
    """Return the sections of `text`, or None if all of it is the message. Attributions and headers are in none."""
    starts, written = _split(text)
    if len(written) == 1:
        return None
    stripped = [line.strip(BLANKS) for line in written]
    message = _read(range(len(written)), stripped, written, earlier=False)
    subject, body = message.subject, message.body
    if body and not body[0][0] and _is_inherited_subject(body[0][1]):
        subject, body = body[:1], body[1:]
    elif body and not any(_is_inherited_subject(line) for _, line in subject):
        subject, body = [], sorted(subject + body)
    parts = [(kind, 0, lines) for kind, lines in split_labelled_lines(body)]
    parts += [(Kind.SUBJECT, 0, subject), (Kind.SIGNATURE, 0, message.signature)]
    for depth in range(1, _MAX_DEPTH + 1):
        if not message.lines:
            break
        if depth == _MAX_DEPTH:
            parts.append((Kind.QUOTE, depth, list(zip(message.rows, message.lines, strict=True))))
            break
        message = _read(message.rows, message.lines, written, earlier=True)
        for kind, lines in split_labelled_lines(message.body):
            parts.append((Kind.QUOTE if kind == Kind.MESSAGE else kind, depth, lines))
        parts += [(Kind.SUBJECT, depth, message.subject), (Kind.SIGNATURE, depth, message.signature)]

    def locate_lines(lines: list[Line]) -> list[tuple[int, str]]:
        filled = [index for index, (_, line) in enumerate(lines) if line]
        lines = lines[filled[0] : filled[-1] + 1]
        return [(starts[row] + len(written[row].rstrip(BLANKS)) - len(line), line) for row, line in lines]

    parts = [(kind, depth, lines) for kind, depth, lines in parts if any(line for _, line in lines)]
    if not any(has_word(line) for _, _, lines in parts for _, line in lines):
        return None
    if len(parts) == 1 and [line for _, line in parts[0][2] if line] == list(filter(None, stripped)):
        return None
    return [Section(kind, depth, locate_lines(lines)) for kind, depth, lines in parts]


def _is_inherited_subject(line: str) -> bool:
    """Return whether `line` is the subject of a reply or a forward, which an earlier message's author wrote."""
    return len(line) <= LONGEST_PHRASE_LINE and bool(SUBJECT_PREFIX.match(line))


def _split(text: str) -> tuple[list[int], list[str]]:
    """The start and the text of each line, also of those whose line break an export or a mail client has lost."""
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines[:-1])]
    if "---" not in text and ": > " not in text and ":> " not in text:
        return starts, lines
    pieces: list[tuple[int, str]] = []
    for start, line in zip(starts, lines, strict=True):
        parts = [(start + left, line[left:right]) for left, right in pairwise([0, *inner_breaks(line), len(line)])]
        pieces += [part for part in parts if part[1].strip(BLANKS)] or parts
    return [start for start, _ in pieces], [line for _, line in pieces]


def _may_be_subject(line: str) -> bool:
    return len(line) <= _LONGEST_SUBJECT and not line.endswith((".", "!", "。", "！", "।"))


def _read(rows: range | list[int], lines: list[str], written: list[str], earlier: bool) -> _Message:
    own: list[Line] = []
    quoted: list[int] = []
    subject: list[Line] = []
    at, below, begun, in_quote = 0, len(lines), False, False
    runs = [0]  # where in `own` each stretch between quotes starts
    shown = -1  # the row of the last line with `>` that is the writer's own
    while at < len(lines):
        line, end = lines[at], at + 1
        if not line:
            if in_quote:
                quoted.append(at)
            if own and own[-1][1]:
                own.append((rows[at], ""))
        elif line[0] == ">" and not in_quote and own and _is_shown(lines, at, rows, own, shown):
            while end < len(lines) and lines[end][:1] == ">":
                end += 1
            own += zip(rows[at:end], lines[at:end], strict=True)
            shown = rows[end - 1]
        elif line[0] == ">" and (in_quote or _opens_quote(lines, at)):
            if not in_quote:
                runs.append(len(own))
            while end < len(lines) and lines[end][:1] == ">":
                end += 1
            quoted += range(at, end)
            in_quote = begun = True
        elif is_reply_line(line):
            on_top = not begun or (at == 1 and _may_be_subject(lines[0]))  # A table's columns are joined so.
            if not on_top and _following(lines, end)[:1] != ">":
                below = end
                break
        elif (kind := rule(line)) or (taken := _attribution(lines, at, bool(own))):
            if not kind and taken == 2 and own and own[-1][0] == rows[at - 1]:
                own.pop()
            if _following(lines, end)[:1] != ">" and (begun or not earlier):
                below = end
                break
            in_quote = False
        elif (":" in line or "：" in line) and (block := _headers(lines, at, begun, earlier)):
            if begun:
                below = at
                break
            subject, end = [(rows[row], text) for row, text in block.subject], block.end
            begun = not earlier
        else:
            own.append((rows[at], line))
            begun, in_quote = begun or bool(line.strip(DECORATION)), False
        at = end
    if below < len(lines):
        while own and not own[-1][1].strip(DECORATION):  # the line above the headers
            own.pop()
    body, signature = _split_signature(own, runs, written)
    next_rows = [rows[at] for at in quoted] + list(rows[below:])
    next_lines = [lines[at][1:].lstrip(BLANKS) for at in quoted] + lines[below:]
    return _Message(subject, body, signature, next_rows, next_lines)


def _headers(lines: list[str], at: int, begun: bool, earlier: bool) -> HeaderBlock | None:
    return header_block(lines, at, first=not begun, announced=earlier and not begun)


def _following(lines: list[str], at: int) -> str:
    return next(filter(None, lines[at : at + 4]), "")


def _is_shown(lines: list[str], at: int, rows: range | list[int], own: list[Line], shown: int) -> bool:
    """Whether the `>` lines from here are steps or an error that the writer introduces, or go on from row `shown`."""
    above = next((row for row in range(at - 1, max(at - 4, -1), -1) if lines[row]), None)
    if above is None or (rows[above], lines[above]) not in own[-2:]:
        return False
    if rows[above] != shown and not introduces(lines[above - 1] if above else "", lines[above]):
        return False
    # Some mail clients put the attribution or the headers within the quote.
    inner = [line.lstrip("> ") for line in takewhile(lambda line: line[:1] == ">", lines[at : at + 8])]
    return not any(
        rule(line)
        or is_reply_line(line)
        or is_attribution(line, quoted=False)
        or is_framed_attribution(line)
        or header_block(inner, row, first=False, announced=True)
        for row, line in enumerate(inner[:3])
        if line
    )


def _opens_quote(lines: list[str], at: int) -> bool:
    """Whether the `>` at the start of this line quotes, and is not a comparison, a bullet or a quotation mark."""
    lone = lines[at][1:2] not in " >" and not _following(lines, at + 1).startswith(">")
    if not lone and not _NOT_QUOTE.match(lines[at]):
        return True
    return is_attribution(next(filter(None, reversed(lines[max(at - 2, 0) : at])), ""), quoted=True)


def _attribution(lines: list[str], at: int, after_text: bool) -> int:
    """The number of lines of the attribution that ends at this row, or 0."""
    line = lines[at]
    if line[-1] not in ":：":
        return int(is_framed_attribution(line))
    following = _following(lines, at + 1)
    quoted = following[:1] == ">"
    if at and is_wrapped(lines[at - 1], line) and is_attribution(f"{lines[at - 1]} {line}", quoted):
        return 2
    if is_attribution(line, quoted):
        return 1
    apart = after_text and not lines[at - 1] and following[:1] not in "\"'“„«‘"
    return int(apart and may_be_attribution(line))


def _split_signature(own: list[Line], runs: list[int], written: list[str]) -> tuple[list[Line], list[Line]]:
    """Return the body and the signature. A signature ends at the next quote, and a postscript belongs to the body."""
    body: list[Line] = []
    signature: list[Line] = []
    lines = [line for _, line in own]
    for start, end in zip(runs, [*runs[1:], len(own)], strict=True):
        signed = postscript = False
        for at in range(start, min(end, len(own))):
            line = lines[at]
            if line and len(line) <= LONGEST_PHRASE_LINE:
                if _is_device_line(line):
                    continue
                if line[:2] == "--" or _is_closing(line):
                    after = lines[at + 1 : min(at + 14, end)]
                    if _starts_signature(line, written[own[at][0]], after):
                        signed, postscript = True, False
                        continue
            if signed:
                if line:
                    postscript = postscript or bool(_POSTSCRIPT.match(line))
                elif postscript:  # It ends with its paragraph, unless that was only its heading.
                    postscript = bool(_POSTSCRIPT.fullmatch(lines[at - 1].rstrip(":：") + ":"))
            (body if postscript or not signed else signature).append(own[at])
    return body, signature


def _is_closing(line: str) -> bool:
    """Also of a line such as "Mit freundlichen Grüßen / Best regards"."""
    if "/" in line:
        return all(_is_closing(part.strip(" ")) for part in line.split("/"))
    return folded(line.lstrip("*_").rstrip(" ,.!*_\xa0，。、！،")) in _CLOSINGS


def _starts_signature(line: str, written: str, after: list[str]) -> bool:
    """Return whether a signature follows `line`, which is a closing or starts with "--"."""
    following = [line for line in after if line]
    prose = bool(following) and _is_prose(following[0]) and not _POSTSCRIPT.match(following[0])
    if line[:2] != "--":
        return not prose
    if line == "--\xa0" or (line == "--" and written.rstrip("\r").endswith(" ")):
        return True
    return line == "--" and not prose and len(after) < 13 and "--" not in after  # Without its space it may be a rule.


def _is_prose(line: str) -> bool:
    words = _WORDS.findall(line[:200])
    small = sum(word[0].isalpha() and not word[0].isupper() and "@" not in word for word in words)
    if line[-1] in ".?!。？！":
        return small >= 2 and len(words) >= 3
    return small >= 4 and len(words) >= (7 if small == len(words) else 5) and "|" not in line


def _is_device_line(line: str) -> bool:
    """Whether it is like "Sent from my iPhone", and not "Sent from my phone, but it never arrived"."""
    spelled = folded(line)
    if spelled[:4] not in _SENT_FROM_STARTS or not spelled.startswith(_SENT_FROM):
        return False
    start = max(len(phrase) for phrase in _SENT_FROM if spelled.startswith(phrase))
    line = _LINK_AFTER.sub("", line)
    words = spelled[start : len(folded(line))].decode(errors="replace")
    rest = line[len(line) - len(words) :].split(" ")[1:]
    if not line.isascii() and any(len(word) > 16 for word in line.split()):
        return False
    others = [word for word in (word.strip(".,") for word in rest) if not _DEVICE.search(word.lower())]
    small = any(word.islower() and word not in _DEVICE_WORDS for word in others)
    return bool(_DEVICE.search(line.lower())) and not small and len(others) <= (3 if line.isupper() else 5)
