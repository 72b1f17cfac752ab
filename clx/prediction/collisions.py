"""Detects distinct inputs that a model reduces to the same text, and so cannot tell apart."""

from collections import Counter
from collections.abc import Iterable

from clx.model.classifier import Model

_MAX_TEXTS = 250  # This keeps the cost under a quarter of the drift test's.
_MIN_GROUP_SIZE = 5  # Fewer distinct inputs may well share a short message.
_MIN_COUNT = 10
_MIN_FRACTION = 0.1
_QUOTED_CHARACTERS = 60


def describe_collisions(model: Model, sample: Iterable[str]) -> str | None:
    """Return a warning if many distinct texts of `sample` have equal `own_words`. White space is ignored.

    Only the first _MAX_TEXTS distinct texts are read, so every prefix of `sample` must be representative.
    """
    if model.boilerplate is None:
        return None
    distinct_texts: dict[str, str] = {}
    for text in sample:
        distinct_texts.setdefault(_normalise_spaces(text), text)
        if len(distinct_texts) == _MAX_TEXTS:
            break
    if len(distinct_texts) < _MIN_COUNT:
        return None
    group_sizes = Counter(map(_normalise_spaces, model.own_words(list(distinct_texts.values()))))
    collision_count = sum(size for size in group_sizes.values() if size >= _MIN_GROUP_SIZE)
    if collision_count < max(_MIN_COUNT, _MIN_FRACTION * len(distinct_texts)):
        return None
    [(text, size)] = group_sizes.most_common(1)
    excerpt = text[:_QUOTED_CHARACTERS] + "…" * (len(text) > _QUOTED_CHARACTERS)
    return (
        f"{collision_count:,} of {len(distinct_texts):,} different rows in a sample reduce to the same text as others, "
        f"{size:,} of them to {excerpt!r}. What distinguishes them has no weight. clx explain shows a text's segments."
    )


def _normalise_spaces(text: str) -> str:
    return " ".join(text.split())
