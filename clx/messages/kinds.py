"""The kinds of segment that a text's structure distinguishes."""

from enum import IntEnum


class Kind(IntEnum):
    MESSAGE = 0
    """The newest message's body, which is all of a plain text."""
    QUOTE = 1
    """The body of a quoted or forwarded message."""
    SUBJECT = 2
    """The subject of a reply, a forward or a quoted message."""
    SIGNATURE = 3
    AGENT = 4
    """The turns of a bot or a support agent in a chat transcript."""
    RECURRING = 5
    """Sentences that many training documents have word for word."""
    LINK = 6
    """The paths of the links."""
    FIELD = 7
    """The fields of a form that hold a name, a number or an address."""
