"""A comparison in words. The screen and the report both show these."""

from pathlib import Path

from clx.evaluation.comparison import Change, Comparison, Difference
from clx.evaluation.paired import Judgement
from clx.io.files import ending, place

KINDS = {"broken": "broken", "fixed": "fixed", "still_wrong": "still wrong"}
LEGEND = (
    "A verdict allows for chance in all the languages together, so it needs more than an interval that leaves out 0. "
    "Still wrong counts the rows whose answer changed from one wrong one to another."
)


def points(value: float) -> str:
    """A difference, in percentage points."""
    return f"{100 * value:+z.1f}".replace("+0.0", "0.0")


def span(difference: Difference) -> str:
    return " to ".join(map(points, difference["interval"]))


def table_rows(comparison: Comparison) -> dict[str, Difference]:
    """Each language, and then all of them if there are several."""
    languages = comparison["languages"]
    return {**languages, "all": comparison["all"]} if len(languages) > 1 else languages


def conclusion(comparison: Comparison) -> str:
    def where(verdict: Judgement) -> str:
        codes = ", ".join(code for code, found in comparison["languages"].items() if found["verdict"] == verdict)
        overall = comparison["all"]["verdict"] == verdict and len(comparison["languages"]) > 1
        return " and ".join(["overall"] * overall + [f"in {codes}"] * bool(codes))

    worse, better = where("worse"), where("better")
    if worse:
        return f"The new model is worse {worse}." + f" It is better {better}." * bool(better)
    if better:
        return f"The new model is better {better}, and is not clearly worse in any language."
    if not comparison["changes"]:
        return "The two models gave the same answer to every row."
    return f"Neither model is clearly better: the difference may be from {span(comparison['all'])} points."


def location(change: Change) -> str:
    file = Path(change["file"])
    if change["line"] is None:
        return str(file)
    return place(file, change["line"]) + f", record {change['record']}" * (ending(file) == ".json")
