"""Recognises what introduces an earlier message: an attribution, a rule or a block of headers."""

import re
from itertools import islice
from typing import NamedTuple

from clx.messages import phrases
from clx.messages.links import ADDRESS

BLANKS = "".join(map(chr, range(0x21)))
DECORATION = BLANKS + "*-_="
LONGEST_ATTRIBUTION = 250  # characters
LONGEST_PHRASE_LINE = 100  # characters
MAX_SPEAKER_PREFIX = 60  # characters of a chat line before the colon that ends the speaker's name
CHAT_OPENING_LINES = 8  # A chat or a form has three non-blank lines or more, and two labels within this many.
SHORTEST_FRAMED = 30  # characters of an attribution between dashes

_MOST_COLONS = 8  # in a line, that are tried as the end of an attribution
_TAGS = r"(?:\[[^\]]*+\] *+)*+"  # as of a mailing list
_PREFIXES = "|".join(prefix.decode() for prefix in sorted(phrases.spellings(phrases.SUBJECT_PREFIXES)))
SUBJECT_PREFIX = re.compile(rf"{_TAGS}(?ai:{_PREFIXES})(?:\[\d+\]|\(\d+\)|\^\d+)?[ \xa0]?[:：]")

_KINDS = {label: kind for kind, labels in phrases.HEADERS.items() for label in phrases.spellings(labels)}
_FORM_LABELS = phrases.spellings(phrases.FORM_LABELS)
_RULES = dict.fromkeys(phrases.spellings(phrases.ORIGINALS), "original")
_RULES |= dict.fromkeys(phrases.spellings(phrases.FORWARDS), "forward")
_REPLY_ABOVE = phrases.spellings(phrases.REPLY_ABOVE)
_WROTE, _PERSONS, _WEEKDAYS = set(phrases.WROTE), set(phrases.PERSONS), tuple(phrases.WEEKDAYS)
_WROTE_UNSPACED = re.compile("|".join([*phrases.WROTE_UNSPACED, "लिखा", "লিখেছেন"]))
_FIELD = re.compile(r"\*{0,2}([^\W\d][^:：*\d<>,.]{0,27}+)\*{0,2}[:：](?!//)\*{0,2}\s*+")
_TIME = re.compile(r"[0-9][:h][0-5][0-9](?![0-9])|kl[o.]? [0-9]{1,2}\.[0-5][0-9]")
_DATE = re.compile(r"(?:19|20|25)[0-9]{2}(?![0-9])|[0-9][./-][0-9]{1,2}[./-][0-9]{2}")
_NAMED_ADDRESS = re.compile(r"(?:<|\[mailto:) ?[^\s<>@]{1,80}@[^\s<>@]{3}")
_DIGIT = re.compile("[0-9]")
_LEAD = re.compile("[^0-9<]*")
_SENTENCE = re.compile(r"[!?。！？]|[^\W\d]{5}\.(?: |$)")
_WORDS = re.compile(r"[^\W\d_]+")
_CLOCK = re.compile("[0-9]:[0-9]")
_STAMPED = re.compile(r"\[[^\]]{0,24}[0-9]:[0-5][0-9][^\]]{0,16}\]")
_LOGGED = re.compile(
    r"^[0-9./-]{8,10}[ T][0-9]{2}:[0-9]{2}:[0-9]{2}.* [a-z]{2,}[ :]"
    r"|\b(?:ERROR|WARN|WARNING|DEBUG|FATAL)\b|[0-9\]] INFO\b(?! <)| (?:by|from|for|to|user|von|für|par|pour|por) <"
)
_INNER_RULE = re.compile(r"""(?<![-"'“„«‘`])(?=(-{3,}+ ?[^\W\d_].{2,40}?-{3,}+)\s*+(.?))""")
_INNER_QUOTE = re.compile(r": ?(?=> [^0-9])")
_OPENER = re.compile(rf"(?<!\w)(?:{'|'.join(map(str.capitalize, phrases.OPENERS))}) (?=(?:[^\s0-9]++ ){{0,3}}[0-9])")


def folded(line: str) -> bytes:
    """The line in the form of `phrases.spellings`."""
    return line.encode(errors="replace").lower()


def rule(line: str) -> str | None:
    """Whether the line announces an "original" or a "forward" message, or neither."""
    if len(line) > LONGEST_PHRASE_LINE or (line[0] not in "*-_=" and line[-1] not in ":："):
        return None
    kind = _RULES.get(folded(line.lstrip(DECORATION).rstrip(DECORATION + ":：\xa0")))
    return kind if kind == "forward" or line[0] in "*-_=" else None  # A form may have a field "Original message:".


def is_reply_line(line: str) -> bool:
    """Whether it is like a help desk's "##- Please type your reply above this line -##"."""
    return len(line) <= LONGEST_PHRASE_LINE and folded(line.strip(DECORATION + "#~^/|[]().:!")) in _REPLY_ABOVE


def is_attribution(line: str, quoted: bool) -> bool:
    """Whether the line is like "On …, … wrote:". It takes less to be one if `quoted` lines follow."""
    if len(line) > LONGEST_ATTRIBUTION or not line.endswith((":", "：")):
        return False
    named, time, date = (bool(sign.search(line)) for sign in (_NAMED_ADDRESS, _TIME, _DATE))
    bare = " ".join(token for token in line.split() if "@" not in token or not token.isascii())
    words = _WORDS.findall(bare)
    lowered, small = {word.lower() for word in words}, sum(map(str.islower, words))
    wrote = _says_wrote(line, lowered)
    lead = _LEAD.findall(line)[0]
    if small > 9 or _SENTENCE.search(lead) or len(lead.split()) > 7:
        return False
    if not named and any(word.lower() in _PERSONS for word in words[int(quoted) :]):  # "You wrote:" opens a quote.
        return False
    if not wrote:
        shaped = date and time and (line.rstrip(":： \xa0").endswith(">") or (quoted and (named or small <= 3)))
        return shaped and not _is_logged(line)
    if quoted:
        return named or time or date or small <= 3
    return (named or (time and (date or small <= 4))) and not _STAMPED.match(line)


def _says_wrote(line: str, words: set[str]) -> bool:
    return not _WROTE.isdisjoint(words) or bool(_WROTE_UNSPACED.search(line))


def _is_logged(line: str) -> bool:
    """Whether the line has its time or its address as a log has, and not as a mail client has."""
    return bool(_STAMPED.match(line) or _LOGGED.search(line))


def is_framed_attribution(line: str) -> bool:
    """Whether the line is like Zoho's "---- On …, … wrote ----"."""
    if len(line) < SHORTEST_FRAMED or line[:2] != "--" or line[-2:] != "--" or not _CLOCK.search(line):
        return False
    return is_attribution(line.strip("- :") + ":", quoted=False)


def introduces(before: str, line: str) -> bool:
    """Whether the line is like "Steps:", and names no other writer of what follows, even with the line `before`."""
    if not line.endswith((":", "：")):
        return False
    line = f"{before} {line}" if is_wrapped(before, line) else _SENTENCE.split(line[-LONGEST_ATTRIBUTION:])[-1]
    words = {word.lower() for word in _WORDS.findall(line)}
    if _says_wrote(line, words) or not words.isdisjoint(phrases.CITING):
        return False
    signed = ADDRESS.search(line) or _DATE.search(line)  # as an attribution in any language may be
    return not signed or _is_logged(line) or not _PERSONS.isdisjoint(words)


def inner_breaks(line: str) -> list[int]:
    """Where line breaks are missing around a rule, or around an attribution that `>` follows."""
    breaks: list[int] = []
    if line.lstrip(BLANKS)[:1] == ">":
        return breaks
    for found in _INNER_RULE.finditer(line) if "---" in line else ():
        mentioned = found[2].islower() or found[2] in tuple(".,;?!)\"'”»")
        if not mentioned and rule(found[1]):
            breaks += found.span(1)
    for colon in islice(_INNER_QUOTE.finditer(line), _MOST_COLONS) if ">" in line else ():
        end = colon.start() + 1
        for opener in reversed(list(_OPENER.finditer(line, max(end - LONGEST_ATTRIBUTION, 0), end))):
            said = line[opener.start() : end]
            wrote = _says_wrote(said, set(_WORDS.findall(said.lower())))
            if wrote and _DATE.search(said) and is_attribution(said, quoted=True):
                # After a mere greeting, the answers are somewhere among the quoted words.
                greeted = opener.start() < 30 and line[: opener.start()].rstrip().endswith(",")
                return breaks if greeted else sorted([*breaks, opener.start(), end])
    return sorted(breaks)


def may_be_attribution(line: str) -> bool:
    """Whether the line has a day but no time or address, as in "On Monday, Support wrote:". An article may say so."""
    start = folded(line[:12]).decode(errors="replace")
    dated = start.startswith(_WEEKDAYS) or (line.endswith(":") and _DIGIT.search(line[:24]))
    words = _WORDS.findall(line[:LONGEST_ATTRIBUTION])
    plain = sum(map(str.islower, words)) <= 2 or (_DATE.search(line) and sum(map(str.islower, words)) <= 4)
    told = {"the", "in", "im"} & {word.lower() for word in words}
    return bool(dated and plain and not told) and not _STAMPED.match(line) and is_attribution(line, quoted=True)


def is_wrapped(first: str, second: str) -> bool:
    """Whether an attribution that ends with `second` would have begun with `first`."""
    if len(first) + len(second) > LONGEST_ATTRIBUTION or first.endswith((".", "!", "?", ":", "。")):
        return False
    return bool(_DATE.search(first)) and not _DATE.search(second) and (len(first) > 45 or bool(_TIME.search(first)))


class HeaderBlock(NamedTuple):
    """The row after the block, and the row and text of its subject if it has one."""

    end: int
    subject: list[tuple[int, str]]


class _Field(NamedTuple):
    row: int
    label: bytes
    value: str


def header_block(lines: list[str], start: int, *, first: bool, announced: bool) -> HeaderBlock | None:
    """The headers that begin at this row. It takes less to be a block as the `first` line or if `announced`."""
    if not (opening := _FIELD.match(lines[start])):
        return None
    kind = _KINDS.get(folded(opening[1].rstrip()))
    if kind in (None, "to") and "@" not in "".join(lines[start : start + 3]):
        return None
    fields = _fields(lines, start)
    if len(fields) < 2:
        return None
    kinds = [_KINDS.get(field.label) for field in fields]
    count = kinds.index(None) if None in kinds else len(kinds)
    if "from" in kinds[:count]:
        known, sender = set(kinds[:count]), fields[kinds.index("from")]
        addressed, full = bool(ADDRESS.search(sender.value)), len(known) > 2
        if "subject" in known:
            found = addressed or full or first or announced
        else:
            found = ("sent" in known and full) or (len(known) > 1 and (announced or (addressed and (full or first))))
        if not first and not announced and _is_form(lines, start, fields[count - 1].row + 1, known):
            return None
        if found and (addressed or len(lines[sender.row]) <= LONGEST_PHRASE_LINE):
            subject = [(row, value) for row, label, value in fields[:count] if _KINDS[label] == "subject" and value]
            return HeaderBlock(fields[count - 1].row + 1, subject)
    # In another language: a sender, a time and an address as a mail client writes it.
    fields = fields[:6]
    if len(fields) < 3 or any(field.label in _FORM_LABELS for field in fields):
        return None
    values = [field.value[:300] for field in fields]
    if any(sum(word.isalpha() and word.islower() for word in value.split()) > 6 for value in values):
        return None  # a form's message
    addresses = [bool(ADDRESS.search(value)) for value in values]
    times = [bool(_TIME.search(value) and _DATE.search(value)) for value in values]
    named = [bool(_NAMED_ADDRESS.search(value) and ADDRESS.search(value)) for value in values]
    if any(times[1:4]) and (named[0] or (times[1] and named[2]) or (addresses[0] and sum(addresses) > 1)):
        rest = [field for field, *signs in zip(fields, addresses, times, strict=True) if not any(signs)]
        last = max(at for at in range(len(fields)) if addresses[at] or times[at])
        end = fields[min(max(last + 1, 3), len(fields) - 1)].row + 1
        return HeaderBlock(end, [(row, value) for row, _, value in rest if start < row < end and value])
    return None


def _is_form(lines: list[str], start: int, end: int, kinds: set[str | None]) -> bool:
    """Whether these rows, with headers of these kinds, are a contact form's fields and no quoted mail's."""
    if "sent" in kinds or {"date", "to"} <= kinds:
        return False
    label = _FIELD.match(next(filter(None, lines[end : end + 3]), ""))
    if label and folded(label[1].rstrip()) in _FORM_LABELS:
        return True
    above = next(filter(None, reversed(lines[max(start - 3, 0) : start])), "")
    return kinds.isdisjoint(("date", "to")) and (len(above) < 3 or bool(above.strip(DECORATION)))


def _fields(lines: list[str], start: int) -> list[_Field]:
    """The run of "Label: value" lines from this row. HTML may part them by blank lines, and a long value is wrapped."""
    fields: list[_Field] = []
    for row in range(start, min(start + 16, len(lines))):
        if label := _FIELD.match(line := lines[row]):
            name = folded(label[1][:-1] if label[1][-1] in " \xa0" else label[1])
            if fields and not lines[row - 1] and (name not in _KINDS or _KINDS.get(fields[-1].label) == "subject"):
                break
            fields.append(_Field(row, name, line[label.end() :]))
        elif not fields or (line and not (lines[row - 1] and "@" in line and "@" in lines[row - 1])):
            break
    return fields
