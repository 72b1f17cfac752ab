"""What translations, a dictionary and an inbox add with no encoder, and how sure a model is of another task's rows."""

from collections.abc import Iterable, Iterator
from statistics import fmean

from benchmarks.encoders import LABSE
from benchmarks.tables import markdown
from benchmarks.transfer import systems
from benchmarks.transfer.options import Options
from benchmarks.transfer.peers import score, tally
from benchmarks.transfer.tasks import SHORT_TASKS, TASKS, Case, other_pairs, translated

_SURE = 0.8


def run(options: Options) -> None:
    [banking], intents = (list(SHORT_TASKS[name](options.root, options.test)) for name in ("Banking", "Intents"))

    def accuracy(cases: Iterable[Case], adapted: bool = False) -> str:
        fitted = (
            (case, systems.trained(case, case.inbox.texts if adapted else None, **options.settings)) for case in cases
        )
        return f"{score([tally(case, systems.answers(case, classifier)) for case, classifier in fitted]):.1f}"

    def rows() -> Iterator[list[str]]:
        for count in (300, 1000):
            for name, seed in (("chosen", None), ("at random", 0)):
                yield [
                    f"Banking, {count:,} translations {name}",
                    accuracy([translated(options.root, banking, count, seed)]),
                ]
        mixed = banking._replace(pairs=other_pairs(options.root, "ar", "interface", "dictionary"))
        yield ["Banking, dictionary and interface strings", accuracy([mixed])]
        yield ["Intents, with the inbox", accuracy(intents, adapted=True)]
        yield ["Intents, skewed", accuracy((next(case.skewed()) for case in intents), adapted=True)]

    if "clx" in (options.systems or ["clx"]):
        markdown(["", "accuracy"], rows())
    markdown([f"Rows at {_SURE} or more, %", "target language", "English"], _other_tasks(options, banking, intents))


def _other_tasks(options: Options, banking: Case, intents: list[Case]) -> Iterator[list[str]]:
    """Tweets go to Banking. News articles and their headlines go to Intents, in two languages."""
    tweets = next(case for case in SHORT_TASKS["Tweets"](options.root, options.test) if case.language == "ar")
    news = {case.language: case for case in TASKS["News"](options.root, options.test)}
    for case in (banking, *(case for case in intents if case.name in ("hau", "yor"))):
        other = tweets if case is banking else news[case.language]
        sides = {case.language: other.scored.sample(300).texts, "en": other.train.sample(300).texts}
        sides = {code: list({*texts, *(text.partition("\n")[0] for text in texts)}) for code, texts in sides.items()}
        for name, inbox, settings in (
            ("", None, {}),
            (", inbox", case.inbox.texts, {}),
            (", inbox and LaBSE", case.inbox.texts, {"encoder.model": LABSE.name}),
        ):
            model = systems.trained(case, inbox, None, stated=True, **settings, **options.settings).model_
            found = (model.classify(texts, code).confidences for code, texts in sides.items())
            shares = (100 * fmean((sure or 0) >= _SURE for sure in confidences) for confidences in found)
            yield [
                f"{'Banking' if case is banking else 'Intents'}, {case.name}{name}",
                *(f"{share:.1f}" for share in shares),
            ]
