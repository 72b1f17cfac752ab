"""What `/metrics` tells Prometheus. A request only adds to plain counts, and drift is measured when it is asked for."""

from bisect import bisect_left
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    InfoMetricFamily,
    Metric,
    SummaryMetricFamily,
)

from clx.evaluation.metrics import UNKNOWN_LANGUAGE
from clx.model.classifier import ABSTAIN_REASONS
from clx.model.drift import ENOUGH, Drift
from clx.prediction.sampling import SAMPLED_CHARACTERS, Sampled
from clx.server.schemas import Prediction
from clx.server.watcher import Watcher

_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60)  # seconds
_COUNTED_TOGETHER = 500  # answers
_MOST_LANGUAGES = 200  # Callers may state any, and each is a series that Prometheus must keep.


class Timings:
    """Of the requests, by path. Like `Traffic`, it is used only in the event loop."""

    def __init__(self) -> None:
        self._statuses = defaultdict[tuple[str, int], int](int)
        self._buckets = defaultdict[str, list[int]](lambda: [0] * (len(_BUCKETS) + 1))
        self._seconds = defaultdict[str, float](float)

    def add(self, path: str, status: int, seconds: float) -> None:
        self._statuses[path, status] += 1
        self._buckets[path][bisect_left(_BUCKETS, seconds)] += 1
        self._seconds[path] += seconds

    def metrics(self) -> Iterator[Metric]:
        requests = CounterMetricFamily("clx_requests", "Requests answered.", labels=["path", "status"])
        for (path, status), count in self._statuses.items():
            requests.add_metric([path, str(status)], count)
        durations = HistogramMetricFamily("clx_request_duration_seconds", "Time to answer.", labels=["path"])
        for path, counts in self._buckets.items():
            buckets = zip([*map(str, _BUCKETS), "+Inf"], accumulate(counts), strict=True)
            durations.add_metric([path], list(buckets), self._seconds[path])
        yield from (requests, durations)


class Traffic:
    """The answers of `/predict`. The latest texts are held in memory, so that any model can be tested for drift."""

    def __init__(self) -> None:
        self.latest = deque[Sampled](maxlen=ENOUGH)
        self._by_language, self._by_label = Counter[str](), Counter[str]()
        # Each reason's series starts at 0, so that Prometheus's rate() sees its first increase.
        self._by_reason = Counter({reason: 0 for reason in ABSTAIN_REASONS if reason})
        self._answered = self._encoded = 0
        self._confidence, self._uncounted = 0.0, list[Prediction]()

    def add(self, texts: list[str], common: str | None, each: Sequence[str | None], rows: list[Prediction]) -> None:
        self.latest += [(text[:SAMPLED_CHARACTERS], common, own) for text, own in zip(texts, each, strict=True)]
        self._uncounted += rows
        if len(self._uncounted) >= _COUNTED_TOGETHER:
            self._count()

    def _count(self) -> None:
        rows, self._uncounted = self._uncounted, []
        for code, count in Counter([row.language or UNKNOWN_LANGUAGE for row in rows]).items():
            has_room = code in self._by_language or len(self._by_language) < _MOST_LANGUAGES
            self._by_language[code if has_room else UNKNOWN_LANGUAGE] += count
        given = [row.predicted for row in rows if row.predicted is not None]
        self._by_label.update([label for label in given if isinstance(label, str)])
        self._by_label.update([label for labels in given if isinstance(labels, list) for label in labels])
        self._by_reason.update([row.abstain_reason for row in rows if row.abstain_reason])
        confidences = [row.confidence for row in rows if row.confidence is not None]
        self._answered, self._confidence = self._answered + len(confidences), self._confidence + sum(confidences)
        self._encoded += [getattr(row, "answered_by", None) for row in rows].count("encoder")

    def metrics(self) -> Iterator[Metric]:
        self._count()
        yield _counts("clx_texts", "Texts, by the language they were read in.", "language", self._by_language)
        yield _counts("clx_labels", "Labels given.", "label", self._by_label)
        yield CounterMetricFamily("clx_unlabelled_texts", "Texts that got no label.", self._by_reason.total())
        yield _counts("clx_abstentions", "Texts that got no label, by the reason.", "reason", self._by_reason)
        yield CounterMetricFamily("clx_encoded_texts", "Texts that the encoder answered.", self._encoded)
        yield SummaryMetricFamily("clx_confidence", "The answers' confidence.", self._answered, self._confidence)


def model_metrics(watcher: Watcher) -> Iterator[Metric]:
    yield InfoMetricFamily("clx_model", "The model that is served.", {"model": watcher.served.name})
    yield GaugeMetricFamily("clx_model_stale", "1 if the file on disk cannot be used.", bool(watcher.error))
    yield CounterMetricFamily("clx_model_replacements", "New models put in service.", watcher.replacements)


def drift_metrics(drift: Drift | None) -> Iterator[Metric]:
    """Where nothing can be said, `clx_drift` is left out, as a zero would say that all is well."""
    yield GaugeMetricFamily("clx_drift_texts", "Recent texts that were compared.", drift.rows if drift else 0)
    if drift:
        yield GaugeMetricFamily("clx_drift", "1 if they are unlike those that the model learned from.", drift.raised)
        shifts = GaugeMetricFamily("clx_drift_shift", "How far they have moved, from 0 to 1.", labels=["signal"])
        raised = GaugeMetricFamily("clx_drift_raised", "1 if that is past its limit.", labels=["signal"])
        for name, signal in drift.signals.items():
            shifts.add_metric([name], signal.value)
            raised.add_metric([name], signal.raised)
        yield from (shifts, raised)


def _counts(name: str, description: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(name, description, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family
