"""clx beside its peers, with paired bootstrap intervals. A peer gets its best setting on the scored labels."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from benchmarks.encoders import LABSE, MINILM
from benchmarks.tables import markdown
from benchmarks.transfer import systems
from benchmarks.transfer.options import Options
from benchmarks.transfer.tasks import SHORT_TASKS, TASKS, Case

_DRAWS = 2000

Tallies = list[NDArray[np.int64]]
"""For each case, and each of its documents: twice its hits, and its answers and truths together."""


def run(options: Options) -> None:
    for task in options.tasks or TASKS:
        cases = list((TASKS | SHORT_TASKS)[task](options.root, options.test))
        labse = [LABSE._replace(tokens=tokens) for tokens in (options.tokens if task == "News" else [LABSE.tokens])]
        contests = {
            "clx": systems.ours(False, options.settings),
            "LaBSE": systems.encoded(labse, adapted=False),
            "MiniLM": systems.encoded([MINILM], adapted=False),
            "Projected, LinearSVC": systems.projected_svm,
            "Projected, fastText": systems.projected_fasttext,
            "clx, adapted": systems.ours(True, options.settings),
            "LaBSE, adapted": systems.encoded(labse, adapted=True),
        }
        rows, ours = [], {}
        for name, system in contests.items():
            if options.systems and name not in options.systems:
                continue
            setting, tallies = best(system, cases)
            adapted = name.endswith("adapted")
            if name.startswith("clx"):
                ours[adapted] = tallies
            lead = _lead(ours[adapted], tallies) if adapted in ours and ours[adapted] is not tallies else ""
            each = [f"{score([counts]):.1f}" for counts in tallies]
            rows.append([name, *each, f"{score(tallies):.1f}", lead, setting])
        markdown([task, *(case.name for case in cases), "mean", "clx's lead, 95%", "setting"], rows)


def best(system: systems.System, cases: Sequence[Case]) -> tuple[str, Tallies]:
    tried: dict[str, Tallies] = defaultdict(list)
    for case in cases:
        for setting, answers in system(case):
            tried[setting].append(tally(case, answers))
    return max(tried.items(), key=lambda item: score(item[1]))


def tally(case: Case, answers: systems.Answers) -> NDArray[np.int64]:
    truth = case.indicator(case.scored.labels)
    given = answers.sum(1) if case.multilabel else 1  # With one label, no answer is a wrong one.
    return np.stack([2 * (answers & truth).sum(1), given + truth.sum(1)], 1)


def score(tallies: Tallies) -> float:
    """Accuracy or micro-F1 in per cent, as the mean over the cases."""
    return float(100 * np.mean([counts[:, 0].sum() / counts[:, 1].sum() for counts in tallies]))


def _lead(ours: Tallies, theirs: Tallies) -> str:
    generator, leads = np.random.default_rng(0), []
    for _ in range(_DRAWS):
        drawn = [generator.integers(len(counts), size=len(counts)) for counts in ours]
        one, other = (
            score([counts[rows] for counts, rows in zip(side, drawn, strict=True)]) for side in (ours, theirs)
        )
        leads.append(one - other)
    low, high = np.quantile(leads, [0.025, 0.975])
    return f"{low:+.1f} to {high:+.1f}, {'ahead' if low > 0 else 'behind' if high < 0 else 'level'}"
