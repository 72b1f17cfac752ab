"""The error that stands for a user's mistake, and the wording that messages share."""

from collections.abc import Sequence


class ClxError(ValueError):
    """Bad input or a bad setting. The message is complete, so commands show it without a traceback."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise ClxError(message)


def abridged(names: Sequence[str], most: int) -> str:
    return ", ".join(names[:most]) + ", …" * (len(names) > most)
