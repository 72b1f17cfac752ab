"""How far to trust a language, in words. The last screen, the report and `clx info` all show these."""

from clx.evaluation.metrics import Scores, main_measure
from clx.evaluation.outcome import Outcome, Quality, checks, middle

FEWEST_CHECKED = 10  # documents, for a measurement to replace an estimate
_GRADES = ((0.85, "Good"), (0.7, "Fair"), (0.5, "Weak"), (0.0, "Poor"))
_BETTER = 0.05  # by which a model must be able to beat the largest class
_BASES = {
    "dev": "measured on {:,} documents of data.dev",
    "test": "measured on {:,} documents of data.test",
    "labels": "measured on {:,} held-out labelled documents",
    "translations": "estimated on {:,} held-out translations",
    "unlabelled": "estimated on {:,} unlabelled documents",
}


def measured(quality: Quality | None, scores: Scores, basis: str) -> Quality | None:
    """Checked labels overrule the `quality` that training gave, unless they are very few."""
    if scores["documents"] < FEWEST_CHECKED:
        return quality
    low, high = scores["interval"]
    found = Quality(
        low=low,
        high=high,
        basis=basis,
        documents=scores["documents"],
        majority=scores["majority"],
        source=None,
        coverage=None,
        advice="",
    )
    if quality:
        found["source"], found["coverage"] = quality["source"], quality["coverage"]
        found["advice"] = quality["advice"] if quality["low"] is not None else ""
    return found


def qualities(outcome: Outcome) -> dict[str, Quality]:
    """The best knowledge of each language. `data.test` counts here, though it never reaches the model."""
    found = {code: language["quality"] for code, language in outcome["languages"].items()}
    tested = checks(outcome).get("test")
    for code in found.keys() & (tested["languages"] if tested else ()):
        assert tested
        found[code] = measured(found[code], tested["languages"][code], "test")
    return {code: quality for code, quality in found.items() if quality}


def verdict(quality: Quality, multilabel: bool) -> str:
    low, high, (_, measure) = quality["low"], quality["high"], main_measure(multilabel)
    # An inbox may have other shares of the classes than the labels do.
    where = "" if quality["basis"] in ("dev", "test", "labels") else " on your labels"
    baseline = f"Always answering the largest class would score {100 * quality['majority']:.0f}{where}."
    if low is None or high is None:
        return f"Not known{', and it may be far below the labelled language' * bool(quality['source'])}. {baseline}"
    if high < quality["majority"] + _BETTER and low < quality["majority"]:
        grade = "No better than the largest class"
    elif low <= quality["majority"]:
        grade = "Perhaps no better than the largest class"
    else:
        grade = next(name for least, name in _GRADES if (middle(quality) or 0) >= least)
    basis = _BASES[quality["basis"]].format(quality["documents"])
    return f"{grade}: {measure} {100 * low:.0f} to {100 * high:.0f}, {basis}. {baseline}"
