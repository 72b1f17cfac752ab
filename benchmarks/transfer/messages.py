"""Text as it arrives: wrapped as mail, with no language stated, and in another script than the pairs'.

A text with no answer counts as wrong, and no inbox states its language.
"""

import unicodedata
from collections.abc import Iterable, Iterator
from statistics import fmean

import clx
from benchmarks.tables import markdown
from benchmarks.transfer.options import Options
from benchmarks.transfer.systems import trained
from benchmarks.transfer.tasks import SHORT_TASKS, TASKS, Case, Rows, ntrex_pairs, other_pairs, sentence_rows
from benchmarks.wrappings import ALL_KINDS, wrapped

Scores = dict[str, float]
"""Accuracy in per cent, by the form in which the texts came."""

_GIVEN, _DETECTED = "clean, language given", "clean, detected"
_ENGLISH_CASE_PAIR_LANGUAGES = {"Intents": "xh", "Banking": "ar"}  # Xhosa has the fewest pairs.
_FOLD_COUNT = 5
_LATIN = "a b v g d đ e ž z i j k l lj m n nj o p r s t ć u f h c č dž š"
_SERBIAN = dict(zip("абвгдђежзијклљмнњопрстћуфхцчџш", _LATIN.split(), strict=True))
_ROMANISED = str.maketrans(_SERBIAN | {letter.upper(): latin.title() for letter, latin in _SERBIAN.items()})


def run(options: Options) -> None:
    clean_scores = {}
    for task in ("Intents", "Banking", "Commands", "News"):
        clean_scores[task] = _report_wrappings(options, task, load_cases(options, task))
        _report_wrappings(options, f"{task}, English", load_english_cases(options, task), language="en")
    if rows := list(_compare_pair_sources(options, clean_scores)):
        markdown(["Clean text", "pairs", "language given", "detected"], rows)
    if "Sentences" in (options.tasks or ["Sentences"]):
        markdown(["Sentences, pairs in", "scored in", "language given", "detected"], _scripts(options))


def load_cases(options: Options, task: str) -> Iterator[Case]:
    """Yield the cases of `task`, or none if `options.tasks` excludes it."""
    if task in (options.tasks or [task]):
        yield from (TASKS | SHORT_TASKS)[task](options.root, options.test)


def load_english_cases(options: Options, task: str) -> Iterator[Case]:
    """Yield one case for Intents or Banking, in which `scored` is a held-out fifth of the English training rows.

    The two splits hold out different folds. The case has no unlabelled texts. It retains its pairs and their
    `language`, so that the model has two languages to detect.
    """
    if task not in _ENGLISH_CASE_PAIR_LANGUAGES:
        return
    for case in load_cases(options, task):
        if case.language == _ENGLISH_CASE_PAIR_LANGUAGES[task]:
            held_out = case.train.at(range(int(options.test), len(case.train.texts), _FOLD_COUNT))
            held_out_texts = set(held_out.texts)
            train = case.train.at(index for index, text in enumerate(case.train.texts) if text not in held_out_texts)
            yield case._replace(name="en", train=train, scored=held_out, spare=None)


def train_model(options: Options, case: Case, unlabelled_texts: list[str]) -> clx.Model:
    """Train on `case`, with the language of `unlabelled_texts` detected."""
    model: clx.Model = trained(case, unlabelled_texts or None, stated=False, **options.settings).model_
    return model


def _report_wrappings(
    options: Options, title: str, cases: Iterable[Case], language: str | None = None
) -> dict[str, Scores]:
    """Print accuracy by kind of wrapping, and return each case's scores after training on clean text.

    Every loss is from that model's accuracy on clean text with the language given. The second model trains on the
    default mix of kinds. `language` is that of the scored texts, by default `case.language`.
    """
    clean: dict[str, Scores] = {}
    mail: dict[str, Scores] = {}
    for case in cases:
        scored_language = language or case.language
        forms = {kind: wrapped(case.scored.texts, options.test, [kind], language=scored_language) for kind in ALL_KINDS}
        inbox = case.spare.texts if case.spare and title != "News" else []
        train = case.train._replace(texts=wrapped(case.train.texts, options.test, seed=1))
        for scores, model in (
            (clean, train_model(options, case, inbox)),
            (mail, train_model(options, case._replace(train=train), wrapped(inbox, options.test, seed=2))),
        ):
            scores[case.name] = _on_clean(model, case.scored, scored_language) | {
                kind: _accuracy(model, case.scored._replace(texts=texts)) for kind, texts in forms.items()
            }

    def cells(scores: dict[str, Scores], form: str) -> list[str]:
        loss, worst = max((clean[name][_GIVEN] - found[form], name) for name, found in scores.items())
        return [f"{fmean(found[form] for found in scores.values()):.1f}", f"{loss:.1f} ({worst})" if loss > 0 else ""]

    if clean:
        rows = ([form, *cells(clean, form), *cells(mail, form)] for form in (_GIVEN, _DETECTED, *ALL_KINDS))
        markdown([title, "trained on clean text", "worst loss", "trained on wrapped text", "worst loss"], rows)
    return clean


def _compare_pair_sources(options: Options, clean_scores: dict[str, dict[str, Scores]]) -> Iterator[list[str]]:
    """Yield rows that compare interface strings with news as the pairs.

    `clean_scores`, by task and case, already has the result for news with the case's unlabelled texts, if any.
    """
    for task, language in (("Commands", "tr"), ("Banking", "ar")):
        for case in (case for case in load_cases(options, task) if case.language == language):
            inboxes = {"": [], ", with the inbox": case.spare.texts} if case.spare else {"": []}
            for kind in ("interface", "news"):
                paired = case._replace(pairs=other_pairs(options.root, language, kind))
                for name, inbox in inboxes.items():
                    if kind == "news" and (inbox or not case.spare):
                        scores = clean_scores[task][case.name]
                    else:
                        scores = _on_clean(train_model(options, paired, inbox), case.scored, language)
                    yield [f"{task}, {language}{name}", kind, *_cells(scores)]


def _scripts(options: Options) -> Iterator[list[str]]:
    """Most of these spellings have no `train` to hold out, so SIB-200's `dev` or its `test` is scored.

    It has Serbian only in Cyrillic, which gives the Latin spelling letter by letter.
    """
    train, split = sentence_rows(options.root, "eng_Latn", "train"), "test" if options.test else "dev"
    simplified, traditional, cyrillic, marked = (
        sentence_rows(options.root, folder, split) for folder in ("zho_Hans", "zho_Hant", "srp_Cyrl", "vie_Latn")
    )
    latin = cyrillic._replace(texts=[text.translate(_ROMANISED) for text in cyrillic.texts])
    bare = marked._replace(texts=list(map(_without_marks, marked.texts)))
    for code, tags, spellings in (
        ("zh", ["zh-Hans", "zh-Hant"], {"zh-Hans": simplified, "zh-Hant": traditional}),
        ("sr", ["sr-Cyrl", "sr-Latn"], {"sr-Cyrl": cyrillic, "sr-Latn": latin}),
        ("vi", ["vi"], {"vi": marked, "vi, without marks": bare}),
    ):
        for tag in tags:
            model = train_model(options, Case(tag, code, train, ntrex_pairs(options.root, tag), spellings[tag]), [])
            for name, rows in spellings.items():
                yield [tag, name, *_cells(_on_clean(model, rows, code))]


def _without_marks(text: str) -> str:
    letters = unicodedata.normalize("NFD", text.replace("đ", "d").replace("Đ", "D"))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def _on_clean(model: clx.Model, rows: Rows, language: str) -> Scores:
    return {_GIVEN: _accuracy(model, rows, language), _DETECTED: _accuracy(model, rows)}


def _accuracy(model: clx.Model, rows: Rows, language: str | None = None) -> float:
    answers = model.predict(rows.texts, language)
    return 100 * fmean(answer == label for answer, label in zip(answers, rows.labels, strict=True))


def _cells(scores: Scores) -> list[str]:
    return [f"{scores[form]:.1f}" for form in (_GIVEN, _DETECTED)]
