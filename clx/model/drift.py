"""Drift: whether traffic is unlike the documents that a model was trained and adapted on.

Each signal is a share from 0 to 1, by which the traffic is worse than usual beyond the sampling error of both:

    shift = max(seen − usual − 2·√(error of seen² + error of usual²), 0)

It is raised if that is past its limit. `usual` is the mean of the languages' own figures, in the traffic's mix of
languages, and a language without a figure is left out of both sides. For the classes, the shifts are summed.

A text that is rejected as out of scope counts with a confidence of 0. To leave it out would raise the mean of exactly
the traffic that has drifted most.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.model.cascade import EncoderUse
from clx.model.classifier import Language, Model, as_texts
from clx.model.detection.detector import UNSTATED
from clx.model.kernels import NONE
from clx.model.summary import Mean, Profile, distinct_rows, text_hashes, unknown_shares

FEWEST = 50
"""Distinct texts with letters that a comparison needs."""
ENOUGH = 1000
"""More texts than this add little."""
LIMITS = {"classes": 0.35, "confidence": 0.05, "languages": 0.2, "unknown_words": 0.04}
_ERRORS = 2.0
_MENTIONED = 0.2  # The message says nothing of a language with a smaller share of the texts.
_WORDING = {
    "confidence": "the mean confidence is {:.0%}",
    "languages": "{:.0%} of the texts are in an unexpected language",
    "unknown_words": "{:.0%} of the words are rare or unknown",
}
_ROW = np.dtype(
    [
        ("hash", "u4"),
        ("language", "i4"),
        ("best", "i4"),
        ("confidence", "f4"),
        ("unknown_words", "f4"),
        ("is_out_of_scope", "?"),
        ("contradicts_declared_language", "?"),
    ]
)

Observations = NDArray[np.void]
"""A row for each text. `hash` is 0 if it has no letters. `language` and `best` are indices, and may be NONE."""


class Signal(NamedTuple):
    value: float
    """The shift. It is 0 if there was nothing to compare."""
    raised: bool


class Drift(NamedTuple):
    rows: int
    """The distinct texts with letters that were compared."""
    raised: bool
    signals: dict[str, Signal]
    """For each key of LIMITS."""
    message: str


class _Finding(NamedTuple):
    shift: float
    clause: str


def observe(model: Model, texts: Iterable[str], language: Language = None, threads: int = 1) -> Observations:
    """Measure each text with the tables alone. Only the same model can `compare` the result."""
    texts, size = as_texts(texts), model.batch_size
    stated = None if language is None else model.decide_batches(texts, language, threads, "never")
    observations = np.zeros(len(texts), _ROW)
    for first in range(0, len(texts), size):
        rows = observations[first : first + size]
        # This leaves out notices in other languages, as training does, and does not believe a stated language.
        detected = model._tables.read(texts[first : first + size], UNSTATED, threads)
        own_words = detected.extract_own_words()
        decisions = next(stated) if stated else detected.decisions
        found = detected.decisions.languages
        fitting = found == decisions.languages if isinstance(language, str) else found != NONE
        rows["language"] = np.where(fitting, decisions.languages, NONE)
        rows["contradicts_declared_language"] = isinstance(language, str) & ~fitting
        rows["is_out_of_scope"] = decisions.scope == 0
        rows["hash"], rows["best"] = text_hashes(own_words), decisions.best
        rows["confidence"] = model.confidences(decisions) * ~rows["is_out_of_scope"]
        for number, profile in _profiles(model, rows).items():
            head, chosen = model.heads[model.detector.languages[number]], rows["language"] == number
            rows["unknown_words"][chosen] = unknown_shares(own_words[chosen], profile.words, head, threads)
    return observations


def compare(model: Model, observations: Observations, encoder: EncoderUse = "unsure") -> Drift | None:
    """None if the model has no summary, or if there are under FEWEST distinct texts with letters.

    Unless `encoder` is "never", a model with an encoder expects languages without a table. It has no profile for
    them, so their texts are left out, except where another language was declared for all texts.
    """
    rows = observations[distinct_rows(observations["hash"])]
    if model.cascade and encoder != "never":
        rows = rows[(rows["language"] != NONE) | rows["contradicts_declared_language"]]
    if model.summary is None or len(rows) < FEWEST:
        return None
    profiles, answered = _profiles(model, rows), rows[rows["best"] != NONE]
    foreign = Mean.of(rows["language"] == NONE), model.summary.foreign
    found = {
        "classes": _classes(answered, profiles, model.classes),
        "confidence": _by_language(rows[(rows["best"] != NONE) | rows["is_out_of_scope"]], profiles, "confidence"),
        "languages": _finding("languages", *foreign),
        "unknown_words": _by_language(rows, profiles, "unknown_words"),
    }
    shifts = {name: finding.shift if finding else 0.0 for name, finding in found.items()}
    signals = {name: Signal(shift, shift > LIMITS[name]) for name, shift in shifts.items()}
    raised = [name for name in signals if signals[name].raised]
    shown = [finding.clause for name in raised or ("confidence", "unknown_words") if (finding := found[name])]
    opening = "These texts are unlike those that the model learned from" if raised else "No drift was found"
    message = f"{opening}{': ' * bool(shown)}{'; '.join(shown)}.{'' if raised else _caveat(model, rows, profiles)}"
    return Drift(len(rows), bool(raised), signals, message)


def _caveat(model: Model, rows: Observations, profiles: dict[int, Profile]) -> str:
    """Names the languages of the traffic in which drift could well be missed."""
    counts = np.bincount(rows["language"][rows["language"] != NONE])
    common = np.flatnonzero(counts >= _MENTIONED * len(rows)).tolist()
    lacking = [number for number in common if not (number in profiles and profiles[number].unknown_words)]
    names = ", ".join(model.detector.names[lacking])
    return f" It is easily missed in {names}, where training had few documents or none." if lacking else ""


def _profiles(model: Model, rows: Observations) -> dict[int, Profile]:
    """Those of the rows' languages, by index."""
    known = model.summary.profiles if model.summary else {}
    names = {number: model.detector.names[number] for number in np.unique(rows["language"]).tolist()}
    return {number: known[name] for number, name in names.items() if name in known}


def _shift(excess: Any, *errors: Any) -> Any:
    return np.maximum(excess - _ERRORS * np.hypot(*errors), 0)


def _finding(name: str, seen: Mean, usual: Mean) -> _Finding:
    excess = usual.value - seen.value if name == "confidence" else seen.value - usual.value
    clause = f"{_WORDING[name].format(seen.value)} (usually {usual.value:.0%})"
    return _Finding(float(_shift(excess, seen.error, usual.error)), clause)


def _mixed(rows: Observations, usual: dict[int, Any]) -> tuple[Observations, Any, Any]:
    """The rows of the languages that have a `usual` value and error, and those two in the rows' mix of languages."""
    rows = rows[np.isin(rows["language"], list(usual))]
    shares = [np.count_nonzero(rows["language"] == number) / max(len(rows), 1) for number in usual]
    value = sum(share * value for share, (value, _) in zip(shares, usual.values(), strict=True))
    variance = sum((share * error) ** 2 for share, (_, error) in zip(shares, usual.values(), strict=True))
    return rows, value, np.sqrt(variance)


def _by_language(rows: Observations, profiles: dict[int, Profile], name: str) -> _Finding | None:
    rows, *usual = _mixed(rows, {number: mean for number in profiles if (mean := getattr(profiles[number], name))})
    return _finding(name, Mean.of(rows[name]), Mean(*usual)) if len(rows) >= FEWEST else None


def _classes(rows: Observations, profiles: dict[int, Profile], names: Sequence[str]) -> _Finding | None:
    counts = {number: profile.classes for number, profile in profiles.items() if profile.classes.any()}
    rows, usual, error = _mixed(rows, {number: _shares(counted) for number, counted in counts.items()})
    if len(rows) < FEWEST:
        return None
    seen, seen_error = _shares(np.bincount(rows["best"], minlength=len(names)))
    shifts = _shift(seen - usual, seen_error, error)
    most = int(shifts.argmax())
    clause = f"{seen[most]:.0%} of the answers are {names[most]!r} (usually {usual[most]:.0%})"
    return _Finding(float(shifts.sum()), clause)


def _shares(counts: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Also their standard errors, by Agresti and Caffo, which are not zero for a class that was not met."""
    total = counts.sum(dtype=float)
    smoothed = (counts + 1) / (total + 2)
    return counts / total, np.sqrt(smoothed * (1 - smoothed) / (total + 2))
