"""News accuracy against the number of pairs, and against the number of target labels."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from benchmarks.encoders import LABSE
from benchmarks.figures import panels, save
from benchmarks.tables import markdown
from benchmarks.transfer import systems
from benchmarks.transfer.options import Options
from benchmarks.transfer.peers import Tallies, best, score, tally
from benchmarks.transfer.tasks import TASKS, Case, Rows

_PAIRS = (300, 1000, 3000)
_LABELS = (10, 30, 100)


def run(options: Options) -> None:
    cases = list(TASKS["News"](options.root, options.test))
    if not options.test:  # Half of the development documents give the labels.
        cases = [case._replace(scored=case.scored.half(0), spare=case.scored.half(1)) for case in cases]
    found: dict[str, dict[tuple[str, int], Tallies]] = defaultdict(lambda: defaultdict(list))
    for case in cases:
        assert case.spare is not None
        points: dict[tuple[str, int], tuple[Case, Rows | None]] = {}
        points |= {("pairs", count): (case.with_pairs(count), None) for count in _PAIRS}
        points |= {("labels", count): (case, case.spare.sample(count)) for count in (0, *_LABELS)}
        for point, (variant, labelled) in points.items():
            for name, unlabelled in (("clx", None), ("clx, adapted", case.scored.texts)):
                classifier = systems.trained(variant, unlabelled, labelled, **options.settings)
                found[name][point].append(tally(case, systems.answers(case, classifier)))
    scores = {name: {point: score(tallies) for point, tallies in points.items()} for name, points in found.items()}
    headers = [f"{count} {kind}" for kind, count in scores["clx"]]
    markdown(
        ["News", *headers], ([name, *(f"{v:.1f}" for v in by_point.values())] for name, by_point in scores.items())
    )
    _plot(options, cases, scores)


def _plot(options: Options, cases: Sequence[Case], scores: dict[str, dict[tuple[str, int], float]]) -> None:
    figure, (left, right) = panels(2)
    usual = int(np.median([len(case.pairs.source) for case in cases]))
    encoders = [LABSE._replace(tokens=tokens) for tokens in options.tokens]
    for (name, by_point), colour in zip(scores.items(), ("C0", "C1"), strict=True):
        by_pairs = [*(by_point["pairs", count] for count in _PAIRS), by_point["labels", 0]]
        left.plot([*_PAIRS, usual], by_pairs, "o-", color=colour, label=name)
        right.plot([0, *_LABELS], [by_point["labels", count] for count in (0, *_LABELS)], "o-", color=colour)
        peer = score(best(systems.encoded(encoders, name != "clx"), cases)[1])
        left.axhline(peer, linestyle="--", color=colour, label=name.replace("clx", "LaBSE"))
    left.set(xscale="log", xlabel="translation pairs", ylabel="mean accuracy on News, %")
    left.set_xticks([*_PAIRS, usual], [*(f"{count:,}" for count in _PAIRS), "all"])
    left.minorticks_off()
    left.legend(loc="lower right")
    right.set(xlabel="labelled target documents, with all pairs")
    right.sharey(left)
    right.set_ylim(
        min(min(by_point.values()) for by_point in scores.values()) - 2, max(scores["clx, adapted"].values()) + 2
    )
    save(figure, "news")
