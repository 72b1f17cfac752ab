"""Splits lines of the shape "name: text": a chat transcript by speaker, and a form into its message and its fields."""

import re

from clx.messages import phrases
from clx.messages.headers import CHAT_OPENING_LINES, MAX_SPEAKER_PREFIX, folded
from clx.messages.kinds import Kind

Lines = list[tuple[int, str]]
"""Each line's row, and the end of its text."""

_FORM_LABELS = phrases.spellings(phrases.FORM_LABELS)
_TIMESTAMP = r"[\[(]?(?:[\d./-]{5,10},? )?\d{1,2}:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?[\])]?"
_TURN = re.compile(
    rf"(?P<before>{_TIMESTAMP} (?:- )?)?\*{{0,2}}(?P<speaker>[^\W\d_][\w.' -]{{0,30}}?(?: \([^\W\d][\w ]{{0,15}}\))?)"
    rf"(?P<after> {_TIMESTAMP})?\*{{0,2}}(?::\*{{0,2}} +|： *|(?(after):?$|(?(before):?$|(?!))))"
)
_WORD = re.compile(r"[^\W\d_]+")
_AGENT_ROLES, _CUSTOMER_ROLES = frozenset(phrases.AGENT_ROLES), frozenset(phrases.CUSTOMER_ROLES)
_MAX_SPEAKERS = 8


def split_labelled_lines(lines: Lines) -> list[tuple[Kind, Lines]]:
    """Group `lines` by their kind and their speaker. Lines that are neither a transcript nor a form stay one group."""
    filled = [line for _, line in lines if line]
    if len(filled) < 3 or sum(bool(_match_turn(line)) for line in filled[:CHAT_OPENING_LINES]) < 2:
        return [(Kind.MESSAGE, lines)]
    return _split_transcript(lines) or _split_form(lines)


def _split_transcript(lines: Lines) -> list[tuple[Kind, Lines]] | None:
    """Return each speaker's turns without names and timestamps, or None if `lines` may be a form or an interview."""
    groups: dict[str, Lines] = {}
    speaker, turn_count, timestamp_count = "", 0, 0
    for row, line in lines:
        if turn := _match_turn(line):
            speaker, turn_count = turn["speaker"].lower(), turn_count + 1
            timestamp_count += bool(turn["before"] or turn["after"])
        groups.setdefault(speaker, []).append((row, line[turn.end() :] if turn else line))
    words = {speaker: set(_WORD.findall(speaker)) for speaker in groups if speaker}
    agents = {speaker for speaker in words if words[speaker] & _AGENT_ROLES or speaker.endswith("bot")}
    customers = {speaker for speaker in words if words[speaker] & _CUSTOMER_ROLES} - agents
    is_dialogue = turn_count > len(words) or (customers and words.keys() == agents | customers)
    if not 1 < len(words) <= _MAX_SPEAKERS or not (2 * timestamp_count > turn_count or (agents and is_dialogue)):
        return None
    if customers:
        agents = words.keys() - customers
    return [(Kind.AGENT if speaker in agents else Kind.MESSAGE, turns) for speaker, turns in groups.items()]


def _split_form(lines: Lines) -> list[tuple[Kind, Lines]]:
    """Separate the fields whose value is a name, a number or an address, if there are several and one is a contact."""
    message, fields, has_contact = [], [], False
    for row, line in lines:
        label = _match_turn(line)
        if label and not any(word.isalpha() and not word[0].isupper() for word in line[label.end() :].split()):
            fields.append((row, line))
            has_contact = has_contact or "@" in line or folded(label["speaker"]) in _FORM_LABELS
        else:
            message.append((row, line[label.end() :] if label and folded(label["speaker"]) in _FORM_LABELS else line))
    return (
        [(Kind.MESSAGE, message), (Kind.FIELD, fields)] if has_contact and len(fields) > 1 else [(Kind.MESSAGE, lines)]
    )


def _match_turn(line: str) -> re.Match[str] | None:
    turn = _TURN.match(line)
    return turn if turn and len(turn[0].rstrip(" *")) <= MAX_SPEAKER_PREFIX else None
