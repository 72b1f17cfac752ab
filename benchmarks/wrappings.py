"""What mail puts around a message. Development and the test split each have their own wording, in wrappings.toml."""

import html
import textwrap
import tomllib
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime, timedelta
from functools import cache
from html.entities import codepoint2name
from pathlib import Path
from random import Random
from string import Template, ascii_letters, ascii_uppercase, digits
from typing import NamedTuple

_WIDTH = 72  # of a line that a mail client has broken
_DOMAINS = ("example.com", "example.org", "mail.example.net")
_PATHS = ("orders/", "account/history?id=", "help/articles/", "track?utm_source=email&ref=")
_DATE_FORMATS = ("%a, %d %b %Y %H:%M:%S +0000", "%d %B %Y at %H:%M", "%d.%m.%Y %H:%M", "%Y-%m-%d %H:%M")
_HEADERS = "From: {desk} <{address}>\nSent: {sent}\nTo: {customer}\nSubject: RE: {subject}\n\n{reply}"
_REPLY_STYLES = (
    # Gmail
    "On {at:%a, %b} {at.day}, {at.year} at {clock} {desk} <{address}> wrote:\n\n{quoted}",
    "On {at:%a}, {at.day} {at:%b %Y at %H:%M}, {name} ({desk}) <\n{address}> wrote:\n\n{quoted}",
    # Outlook
    f"{'_' * 32}\n{_HEADERS}",
    f"-----Original Message-----\n{_HEADERS}",
    # Apple Mail
    "> On {at:%b} {at.day}, {at.year}, at {clock}, {name} <{address}> wrote:\n>\n{quoted}",
    "On {at.day} {at:%b %Y, at %H:%M}, {desk} <{address}> wrote:\n\n{quoted}",
    # Thunderbird
    "On {at.month}/{at.day}/{at:%y} {clock}, {name} wrote:\n{quoted}",
    "On {at:%d/%m/%Y %H:%M}, {desk} wrote:\n{quoted}",
)


class Phrases(NamedTuple):
    """Text in one language that carries no information about a request's label."""

    greetings: list[str]
    notes: list[str]
    closings: list[str]
    bot_lines: list[str]
    agent_lines: list[str]


class Wording(NamedTuple):
    desks: list[str]
    names: list[str]
    subjects: list[str]
    banners: list[str]
    footers: list[str]
    replies: list[str]
    references: list[str]
    pages: list[dict[str, str]]
    forwards: list[str]
    forms: list[str]
    signatures: list[str]
    chats: list[dict[str, str]]
    phrases: dict[str, Phrases]


class Context(NamedTuple):
    """The inputs of a wrapper in `STRUCTURAL_KINDS`, other than the text."""

    wording: Wording
    random: Random
    language: str | None
    distinct_texts: list[str]


def with_banner(text: str, wording: Wording, random: Random) -> str:
    return f"{_perhaps_broken(random.choice(wording.banners), random)}\n\n{text}"


def with_footer(text: str, wording: Wording, random: Random) -> str:
    return f"{text}\n\n{_perhaps_broken(random.choice(wording.footers), random)}"


def with_quoted_reply(text: str, wording: Wording, random: Random) -> str:
    """The text answers a support desk, whose message follows it."""
    desk, (name, customer) = random.choice(wording.desks), random.sample(wording.names, 2)
    reply = Template(random.choice(wording.replies)).substitute(desk=desk, name=name, number=_number(random))
    participants = {"desk": desk, "name": name, "customer": customer, "address": _format_desk_address(desk)}
    history = _format_history(_perhaps_broken(reply, random), participants, wording, random)
    return f"{text}\n\n{history}"


def _format_history(reply: str, participants: dict[str, str], wording: Wording, random: Random) -> str:
    """Format `reply` as an earlier message in a random reply style.

    `participants` has the sender's `desk`, `name` and `address`, and the recipient as `customer`.
    """
    at = _sample_timestamp(random)
    clock = f"{at:%I:%M %p}".lstrip("0")
    return random.choice(_REPLY_STYLES).format(
        **participants,
        subject=random.choice(wording.subjects),
        at=at,
        clock=clock,
        sent=f"{at:%A, %B} {at.day}, {at.year} {clock}",
        reply=reply,
        quoted=_quote_lines(reply),
    )


def as_html(text: str, wording: Wording, random: Random) -> str:
    """A third of the pages have entities for all that is not ASCII."""
    page, escaped = random.choice(wording.pages), html.escape(text, quote=random.random() < 0.5)
    lines = escaped.splitlines()
    if random.random() < 1 / 3:
        lines = ["".join(map(_entity, line)).replace(". ", ".&nbsp; ") for line in lines]
    body = "".join(Template(page["line"]).substitute(text=line or "<br>") for line in lines)
    return Template(page["page"]).substitute(body=body)


def flattened(text: str, wording: Wording, random: Random) -> str:
    """A banner, the text and a footer on one line, as some help desks export them."""
    return " ".join(with_footer(with_banner(text, wording, random), wording, random).split())


def with_references(text: str, wording: Wording, random: Random) -> str:
    """A link, a mail address and two order numbers."""
    token, person = "".join(random.choices(ascii_letters + digits, k=16)), random.choice(wording.names)
    return Template(random.choice(wording.references)).substitute(
        text=text,
        link=f"https://{random.choice(_DOMAINS)}/{random.choice(_PATHS)}{token}",
        address=f"{'.'.join(person.lower().split())}@{random.choice(_DOMAINS)}",
        number=_number(random),
        code=f"{''.join(random.choices(ascii_uppercase, k=3))}-{_number(random)}",
    )


def add_note(text: str, context: Context) -> str:
    """Return a note above `text`, which is quoted or forwarded with equal probability."""
    note = context.random.choice(_sample_phrases(context).notes)
    wrap_text = context.random.choice((_quote_request, add_forward_marker))
    return f"{note}\n\n{wrap_text(text, context)}"


def add_form_headers(text: str, context: Context) -> str:
    """Return `text` below the header fields of a contact form."""
    return _fill_template(context.random.choice(context.wording.forms), text, context)


def add_forward_marker(text: str, context: Context) -> str:
    """Return `text` below a mail client's forward marker and header fields."""
    return _fill_template(context.random.choice(context.wording.forwards), text, context)


def add_closing(text: str, context: Context) -> str:
    """Return `text` below a greeting and a closing or signature delimiter."""
    random = context.random
    phrases = _sample_phrases(context)
    template = Template(random.choice(context.wording.signatures))
    signature = template.substitute(_sample_fields(context), closing=random.choice(phrases.closings))
    return f"{random.choice(phrases.greetings)}\n\n{signature}\n\n{text}"


def add_quoted_request(text: str, context: Context) -> str:
    """Return `text` above a quotation of a different element of `context.distinct_texts`."""
    if len(context.distinct_texts) < 2:
        raise ValueError(f"'above another request' needs 2 distinct texts, and got {len(context.distinct_texts)}.")
    first, second = context.random.sample(context.distinct_texts, 2)
    return f"{text}\n\n{_quote_request(second if first == text else first, context)}"


def format_chat_transcript(text: str, context: Context) -> str:
    """Return a transcript with one bot turn, `text` as the visitor's turn, and 1 to 3 agent turns."""
    random = context.random
    phrases = _sample_phrases(context)
    style = random.choice(context.wording.chats)
    fields = _sample_fields(context)
    turns = [("agent", line) for line in random.sample(phrases.agent_lines, random.randint(1, 3))]
    turns.insert(random.randrange(len(turns)), ("visitor", text))
    turns.insert(0, ("bot", random.choice(phrases.bot_lines)))
    timestamp = _sample_timestamp(random)
    lines = []
    for role, utterance in turns:
        timestamp += timedelta(seconds=random.randrange(5, 180))
        speaker = Template(style[role]).substitute(fields)
        lines.append(style["line"].format(at=timestamp, speaker=speaker, text=utterance))
    return "\n".join(lines)


KINDS: dict[str, Callable[[str, Wording, Random], str]] = {
    "banner": with_banner,
    "footer": with_footer,
    "quoted reply": with_quoted_reply,
    "HTML": as_html,
    "banner and footer on one line": flattened,
    "link, address and numbers": with_references,
}
"""The default mix. The speed benchmark's inputs depend on these keys and their order."""

STRUCTURAL_KINDS: dict[str, Callable[[str, Context], str]] = {
    "below a note": add_note,
    "below a form's headers": add_form_headers,
    "below a forward marker": add_forward_marker,
    "below a closing": add_closing,
    "above another request": add_quoted_request,
    "chat transcript": format_chat_transcript,
}
"""Kinds in which a message's structure alone does not identify the request."""

ALL_KINDS = (*KINDS, *STRUCTURAL_KINDS)


def wrapped(
    texts: Iterable[str], test: bool, kinds: Sequence[str] = tuple(KINDS), seed: int = 0, language: str | None = None
) -> list[str]:
    """Wrap each text in one of `kinds`, a subset of `ALL_KINDS`, drawn at random.

    `language` is the texts' ISO 639-1 code. If wrappings.toml has phrases for it, notes, closings and chat turns are
    in that language with probability 0.5. Otherwise they are in English.
    """
    texts = list(texts)
    wording = _wording(test)
    random = Random(seed)
    context = Context(wording, random, language, list(dict.fromkeys(texts)))
    messages = []
    for text in texts:
        kind = random.choice(kinds)
        messages.append(KINDS[kind](text, wording, random) if kind in KINDS else STRUCTURAL_KINDS[kind](text, context))
    return messages


@cache
def _wording(test: bool) -> Wording:
    sets = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    fields = sets["test" if test else "dev"]
    fields["phrases"] = {language: Phrases(**phrases) for language, phrases in fields["phrases"].items()}
    return Wording(**fields)


def _sample_phrases(context: Context) -> Phrases:
    phrases = context.wording.phrases
    language = context.language if context.random.random() < 0.5 else None
    return phrases.get(language or "en", phrases["en"])


def _sample_timestamp(random: Random) -> datetime:
    return datetime(2022, 1, 1) + timedelta(minutes=random.randrange(2_000_000))


def _sample_fields(context: Context) -> dict[str, str]:
    """Return random values for the placeholders in `forwards`, `forms`, `signatures` and `chats`."""
    random = context.random
    name, agent = random.sample(context.wording.names, 2)
    desk = random.choice(context.wording.desks)
    address = f"{name.split()[0].lower()}@{random.choice(_DOMAINS)}"
    return {
        "name": name,
        "agent": agent.split()[0],
        "desk": desk,
        "address": address,
        "sender": f"{name} <{address}>",
        "recipient": _format_desk_address(desk),
        "subject": random.choice(context.wording.subjects),
        "date": _sample_timestamp(random).strftime(random.choice(_DATE_FORMATS)),
        "number": str(_number(random)),
    }


def _fill_template(template: str, text: str, context: Context) -> str:
    return Template(template).substitute(_sample_fields(context), text=text, quoted=_quote_lines(text))


def _quote_request(text: str, context: Context) -> str:
    """Format `text` as an earlier message from a customer to a support desk."""
    fields = _sample_fields(context)
    name = fields["name"]
    participants = {"desk": name, "name": name, "customer": fields["desk"], "address": fields["address"]}
    return _format_history(text, participants, context.wording, context.random)


def _quote_lines(text: str) -> str:
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())


def _format_desk_address(desk: str) -> str:
    return f"support@{desk.split()[0].lower()}.example.com"


def _perhaps_broken(text: str, random: Random) -> str:
    """Half of the clients break long lines."""
    return "\n".join(textwrap.fill(line, _WIDTH) for line in text.splitlines()) if random.random() < 0.5 else text


def _entity(character: str) -> str:
    code = ord(character)
    return character if character.isascii() else f"&{codepoint2name.get(code, f'#{code}')};"


def _number(random: Random) -> int:
    return random.randrange(10_000, 100_000_000)
