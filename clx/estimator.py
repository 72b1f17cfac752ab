"""`clx.Classifier`: training and prediction as a scikit-learn estimator."""

import os
import warnings
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from clx.atomic import sole_writer
from clx.data.targets import Targets
from clx.data_frames import column_names, require_collected
from clx.encoder.settings import names_a_model
from clx.errors import require
from clx.io.tables.cells import column_key
from clx.io.tables.frames import Frame, documents_place, pairs_place
from clx.model.cascade import MIXED, EncoderUse
from clx.model.classifier import Language, Model
from clx.model.decisions import Decisions
from clx.model.kernels import NONE
from clx.paths import user_path
from clx.training import CHOSEN_GROUPS
from clx.training.destination import check_destination, refuse_loss, save_model
from clx.training.process import borrowed_process, imports_deeply

_COMMAND_ONLY = ("output", "overwrite", "logger", "trainer", "resume")


class Classifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A text classifier for every language that the pairs join to the labelled one, or that the encoder knows.

    The parameters are those of `clx train`, and None is its default. `language` and `languages` are `data.language`
    and `data.languages`. `settings` has any others, as in `{"method.mu": 3}`; `set_params(method__mu=3)` adds to it.

    `outlier_label` is predicted for a text that is out of scope, has no known word, or is in a language that the model
    lacks. By default it is no class: "" among strings, and -1, or the next lower number, among numbers and booleans.
    "most_frequent" stands for the commonest class. With several labels, such a text gets none.
    """

    model_: Model
    classes_: NDArray[Any]
    outlier_label_: Any
    """What `predict` gives a text that the model has no answer for. None with several labels."""
    notes_: list[str]
    """What `clx train` would have noted, such as the rows that it skipped."""
    outcomes_: Mapping[str, Any]
    """How each language came out, as under `languages` in metrics.json."""

    def __init__(
        self,
        method: str | None = None,
        *,
        features: str | None = None,
        optimizer: str | None = None,
        experiment: str | None = None,
        encoder: str | os.PathLike[str] | None = None,
        language: str | None = None,
        languages: list[str] | None = None,
        settings: Mapping[str, Any] | None = None,
        device: str | None = None,
        threads: int | None = None,
        seed: int | None = None,
        outlier_label: Any = None,
    ) -> None:
        self.method, self.features, self.optimizer, self.experiment = method, features, optimizer, experiment
        self.encoder, self.language, self.languages, self.settings = encoder, language, languages, settings
        self.device, self.threads, self.seed, self.outlier_label = device, threads, seed, outlier_label

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        settings = self.settings if deep and isinstance(self.settings, Mapping) else {}  # `fit` checks parameters.
        nested = {key.replace(".", "__"): value for key, value in settings.items() if "." in str(key)}
        return {**super().get_params(deep), **nested}

    def set_params(self, **params: Any) -> Self:
        super().set_params(**{key: value for key, value in params.items() if "__" not in key})
        if nested := {key.replace("__", "."): value for key, value in params.items() if "__" in key}:
            self.settings = self._settings() | nested
        return self

    def fit(self, X: Any, y: Any, pairs: Any = None, unlabelled: Any = None, out_of_scope: Any = None) -> Self:
        """`X` is texts, or a table with the columns `text` and `language`. `y` has a label, or several, for each.

        `unlabelled` has documents to adapt to, and `out_of_scope` has examples of texts that belong to no class.
        Each may be texts, a table or a path.
        """
        (texts, languages), targets = _columns(X), Targets.of(y)
        columns = {"text": texts, "labels" if targets.several else "label": targets.cells}
        settings = self._settings()
        outlier = targets.outlier(self.outlier_label)
        given = {
            "data.train": Frame(columns if languages is None else {**columns, "language": languages}, "X and y"),
            "data.parallel": pairs_place(settings.get("data.parallel") if pairs is None else pairs, "pairs"),
            "data.unlabelled": documents_place(unlabelled, "unlabelled"),
            "data.out_of_scope": documents_place(out_of_scope, "out_of_scope"),
            "data.language": self.language,
            "data.languages": self.languages,
            "device": self.device,
            "threads": self.threads,
            "seed": self.seed,
        }
        settings |= {key: value for key, value in given.items() if value is not None}
        groups = {group: str(getattr(self, group)) for group in CHOSEN_GROUPS if getattr(self, group) is not None}
        if names_a_model(groups.get("encoder", "none")):
            settings["encoder.model"] = groups.pop("encoder")
        taught = groups.get("encoder", "none") != "none" or settings.get("encoder.model")
        if languages is None and "data.parallel" not in settings and not taught:
            settings.setdefault("data.language", MIXED)
        self.model_, self.outcomes_, self.notes_ = _train(groups, settings)

        self.classes_, self._places = targets.classes(self.model_.classes)
        self._as_matrix, self.outlier_label_ = bool(targets.columns), outlier
        self._answers = self.classes_[self._places]  # by the model's number for a class
        self._numbers = {name: number for number, name in enumerate(self.model_.classes)} | {None: NONE}
        return self

    def predict(self, X: Any, language: Language = None, encoder: EncoderUse = "unsure") -> NDArray[Any]:
        """Labels of the type and form that `fit` was given. A text with no label gets `outlier_label_`."""
        texts, language = self._input(X, language)
        if type(texts) is list and len(texts) == 1 and not self.model_.multilabel:
            [label] = self.model_.predict(texts, language, self.threads if self.model_.cascade else 1, encoder)
            number = self._numbers[label]  # type: ignore[index]
            if number != NONE:
                return self._answers[number : number + 1].copy()
        return np.concatenate([self._labels(batch) for batch in self._decide(texts, language, encoder)])

    def predict_proba(self, X: Any, language: Language = None, encoder: EncoderUse = "unsure") -> NDArray[np.float64]:
        """A column for each of `classes_`. For a text with no label, all are equally likely."""
        batches = self._decide(*self._input(X, language), encoder)
        return np.concatenate([self._placed(self.model_.probabilities(batch)) for batch in batches])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. With several labels, a text is right if the model answers and all of its labels are."""
        check_is_fitted(self)
        if not self.model_.multilabel:
            truth = np.asarray(y).tolist()  # scikit-learn refuses the numbers and booleans of an object column.
            return float(accuracy_score(truth, self.predict(X), sample_weight=sample_weight))
        batches = [(self._labels(batch), batch.best) for batch in self._decide(*self._input(X, None), "unsure")]
        predicted, best = map(np.concatenate, zip(*batches, strict=True))
        if self._as_matrix:
            right = (predicted == np.asarray(y.toarray() if hasattr(y, "toarray") else y)).all(1)
        else:
            names = (map(set, Targets.of(labels).cells) for labels in (predicted, y))
            right = np.array([given == true for given, true in zip(*names, strict=True)])
        return float(np.average(right & (best != NONE), weights=sample_weight))

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write `model_` for `clx.load` and the commands. Its classes are the labels as strings.

        A model in `folder` that has further languages is replaced only with `overwrite`.
        """
        check_is_fitted(self)
        path = user_path(folder)
        check_destination(path)
        with sole_writer(path):
            if not overwrite:
                refuse_loss(path, self.model_.languages, False, "Or name another folder, or pass overwrite=True.")
            save_model(self.model_, path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, True, False
        tags.classifier_tags.multi_label = True
        return tags

    def _settings(self) -> dict[str, Any]:
        require(
            self.settings is None or isinstance(self.settings, Mapping),
            f'settings must be a dict, as in {{"method.mu": 3}}, not of type {type(self.settings).__name__}.',
        )
        return dict(self.settings or {})

    def _labels(self, decisions: Decisions) -> NDArray[Any]:
        scores, best, *_ = decisions
        if self.model_.multilabel:
            matrix = self._placed((scores > 0) & (best != NONE)[:, None])
            return matrix.astype(np.int64) if self._as_matrix else _lists(matrix, self.classes_)
        # NONE is the last index. Booleans have no value to spare, so they become numbers only where one is needed.
        answers = np.append(self._answers, [self.outlier_label_]) if NONE in best else self._answers
        return answers[best]

    def _decide(self, texts: Any, language: Language, encoder: EncoderUse) -> Iterator[Decisions]:
        unanswered = count = 0
        for batch in self.model_.decide_batches(texts, language, self.threads, encoder):
            unanswered, count = unanswered + int((batch.best == NONE).sum()), count + len(batch.best)
            yield batch
        if unanswered:
            answer = "no label" if self.model_.multilabel else f"the outlier label {self.outlier_label_!r}"
            warnings.warn(
                "Texts that are empty, are out of scope, have no known word or are in another language get "
                f"{answer}: {unanswered:,} of {count:,}.",
                stacklevel=3,
            )

    def _input(self, X: Any, language: Language) -> tuple[Any, Language]:
        if not hasattr(self, "model_"):  # scikit-learn's check takes longer than a prediction.
            check_is_fitted(self)
        texts, stated = (X, None) if type(X) is list else _columns(X)
        language = stated if language is None else language
        known = self.model_.detector.languages
        return texts, MIXED if known[0] == MIXED and len(known) == 1 else language

    def _placed(self, columns: NDArray[Any]) -> NDArray[Any]:
        """From the order of the model's classes into that of `classes_`."""
        if np.array_equal(self._places, np.arange(len(self.classes_))):
            return columns
        placed = np.zeros((len(columns), len(self.classes_)), columns.dtype)
        placed[:, self._places] = columns
        return placed


@imports_deeply
def _train(groups: dict[str, str], settings: dict[str, Any]) -> tuple[Model, Mapping[str, Any], list[str]]:
    """Run the pipeline as `clx train` would with these arguments."""
    with borrowed_process():
        from clx.training.config import build, defaults, unknown_key
        from clx.training.pipeline import train
        from clx.training.settings import TrainSettings, asked_for
        from clx.training.workers import Run

        values = defaults({"data": "files", **groups})
        for key, value in settings.items():
            group, dot, name = key.partition(".")
            require(group not in _COMMAND_ONLY, f"{key} is a setting of `clx train` alone.")
            if group not in values or (dot and not isinstance(values[group], dict)):
                raise unknown_key(key, values)
            require(
                dot or not isinstance(values[group], dict), f"{key} is a group. Give its settings, as in {key}.NAME."
            )
            (values[group] if dot else values)[name or key] = value.item() if isinstance(value, np.generic) else value
        return train(build(TrainSettings, values), Run(asked_for(values, groups, [*groups, *settings])))


def _columns(X: Any) -> tuple[Any, Any]:
    """The texts, and their languages if a table has them."""
    if isinstance(X, Mapping) or hasattr(type(X), "columns"):
        require_collected(X, "X")
        names = {column_key(str(name)): name for name in (X if isinstance(X, Mapping) else column_names(X))}
        require(
            "text" in names or len(names) == 1,
            f"X has the columns {', '.join(names)}. Give one column, or name one `text`.",
        )
        return X[names.get("text", next(iter(names.values())))], X[names["language"]] if "language" in names else None
    if getattr(X, "ndim", 1) == 2:
        require(X.shape[1] == 1, f"X has {X.shape[1]:,} columns. Give the texts themselves, as clx makes its features.")
        return X[:, 0], None
    return X, None


def _lists(matrix: NDArray[np.bool_], classes: NDArray[Any]) -> NDArray[np.object_]:
    rows, columns = np.nonzero(matrix)
    labels, bounds = classes[columns].tolist(), rows.searchsorted(np.arange(len(matrix) + 1)).tolist()
    return np.fromiter((labels[start:end] for start, end in pairwise(bounds)), object, len(matrix))
