"""The tuned constants of every stage. Each can be set, as in `self_train.rounds=2`, and the model records them all.

They are apart from the stages so that `clx train --help` can list them without importing torch.
"""

from dataclasses import dataclass
from typing import Annotated, Any

from clx.errors import require
from clx.messages.boilerplate import BoilerplateSettings
from clx.model.detection.rule import DetectionRule
from clx.ranges import Count, FoldCount, NonNegative, Positive, RangeChecked, Several, Share

_BelowOne = Annotated[float, "from 0.5 to 0.999", lambda value: 0.5 <= value <= 0.999]
_Ngram = Annotated[int, "from 2 to 16", lambda value: 2 <= value <= 16]


@dataclass(frozen=True)
class SplitSettings(RangeChecked):
    group = "split"
    folds: FoldCount = 5  # One fold of the documents is held out, in each class that has at least this many.
    pair_folds: Several = 10  # One in this many pairs is held out.
    max_joined_pairs: Count = 15  # Held-out pairs are joined into texts as long as documents, of at most this many.
    max_few_shot: Count = 2000  # A language with more labels than this has them inside the method.
    min_translated: Count = 250  # So do this many translated documents, or fewer that are most of the pairs.


@dataclass(frozen=True)
class ProjectionSettings(RangeChecked):
    group = "projection"
    ridge: Positive = 70.0  # A feature that a share s of the pairs have gets a ridge of this × √s.
    max_characters: Count = 6_000_000  # Of more pairs, an even sample is used.
    max_characters_separate: Count = 24_000_000  # In its place with many classes, where no joint fit sees the rest.


@dataclass(frozen=True)
class RefitSettings(RangeChecked):
    group = "refit"
    weight: Share = 0.7  # The regression's share of the new table, where it sees all the pairs.
    neighbours: Count = 5  # The pairs on each side of a pair that are its context.
    max_pair_weight: Count = 300  # A pair weighs as much as it has features, up to this.
    borrowed_features: Count = 20_000  # The source's strongest features, which an untied table borrows.
    borrowed_weight: Share = 0.3  # They are discounted, as a spelling may mean something else in the target language.
    borrowed_weight_separate: Share = 0.6  # In its place with many classes, where no coupling shrinks the others.


@dataclass(frozen=True)
class GlossSettings(RangeChecked):
    group = "gloss"
    even_length: Positive = 30.0  # With this many distinct words in a document, the gloss and the method weigh alike.
    rounds: Count = 5  # Of IBM Model 1.
    smoothing: Positive = 0.25  # Every feature is counted this many more times in every class.
    max_characters: Count = 6_000_000  # Of more sentences, an even sample is aligned.


@dataclass(frozen=True)
class CalibrationSettings(RangeChecked):
    group = "calibrate"
    min_target_documents: Count = 30  # With this many held-out target documents, none are simulated.
    simulated_documents: Count = 2000  # Source documents are repeated, with fresh noise, up to about this many.
    min_scale: Share = 0.05  # The least standard deviation of a transferred head's scores.
    spread_factor: Positive = 1.2  # Real multi-label scores spread more than simulated ones, by this factor.
    macro_f1_weight: Share = 1 / 3  # Thresholds maximise this share of macro-F1, and the rest of micro-F1.
    f1_tolerance: Share = 0.01  # All thresholds that come this near the best F1 are averaged.


@dataclass(frozen=True)
class TeachingSettings(RangeChecked):
    group = "teach"
    shrinkage: Positive = 4.0  # Whitening adds this × the mean variance within a class to every direction.
    cost: Positive = 1.0  # Logistic regression's C. More would fit the labelled language better, and the others worse.
    cost_multilabel: Positive = 5.0
    max_documents: Count = 20_000  # Of more labelled documents, this many are encoded, the rarest classes' first.
    pairs_weight: NonNegative = 1.5  # The transfer's signal-to-noise ratio on the pairs counts this many times.
    unfamiliar: Share = 0.1  # Confidence falls for a text that is further from the mean than this share of the labels.
    compared_pairs: Count = 200  # The held-out pairs on which the encoder and the transfer are weighed.


@dataclass(frozen=True)
class DistillationSettings(RangeChecked):
    group = "distil"
    cost: Positive = 30.0  # Logistic regression's C.
    ngram: _Ngram = 3  # A student with n-grams of this length is tried beside one with the usual features.
    validated_documents: Count = 800  # Cross-validation fits no further fold once it has scored this many.
    unsure_documents: Count = 5000  # Beyond the sample, those that the student is least sure of are encoded.
    sharpening: Positive = 3.0  # The student labels the others itself, with scores that are multiplied by this.
    tolerance: Share = 0.005  # The accuracy that the cascade may lose by letting the student answer.


@dataclass(frozen=True)
class FewShotSettings(RangeChecked):
    group = "few_shot"
    ridge: Positive = 0.5  # In units of a document's mean squared length.
    prior_weight: NonNegative = 3.0  # The mean of a Gaussian prior on the correction's weight,
    prior_deviation: Positive = 3.0  # and its standard deviation. Thirty documents say little about the weight.
    gain: Share = 0.7  # The accuracy that is expected from each answer that the correction changes.


@dataclass(frozen=True)
class SelfTrainingSettings(RangeChecked):
    group = "self_train"
    rounds: Count = 4  # Each round makes new pseudo-labels, and fits them.
    ridge: Positive = 1.5  # In units of a document's mean squared length.
    sharpening: Positive = 1.5  # Pseudo-labels are the probabilities of scores that are multiplied by this.
    sharpening_multilabel: Positive = 3.0  # With several labels, the scores first return to their first spread.
    labelled_weight: Positive = 4.0  # A labelled document counts for this many unlabelled ones.
    vector_weight: NonNegative = 0.25  # The encoder's share of the kernel, where the words have 1.
    min_trust: NonNegative = 0.05  # Below this trust in the vote, the head is left as it is.
    min_trust_multilabel: NonNegative = 1.5  # A weak vote costs rare classes more than it gains.
    max_trust: Positive = 6.0  # The most trust that the vote can get.
    vote_weight: Positive = 0.65  # The vote's weight is this × its trust.
    vote_weight_multilabel: Positive = 1.0
    shift_multilabel: NonNegative = 0.75  # With several labels, a rare class's vote is lowered by this × the gap
    midpoint_multilabel: Share = 0.25  # between its share and this.
    share_error: NonNegative = 0.2  # How far mistakes alone move the class shares. With 0, none is moved back.
    min_idf: Positive = 0.1  # The idf of a feature that every unlabelled document has.
    min_documents: Count = 10  # With fewer distinct documents, self-training is skipped.
    sample_size: Count = 2000  # The documents that leave-one-out is exact for, and that the vote is judged on.
    sample_size_encoder: Count = 5000  # The same with an encoder. They are all encoded.
    max_characters: Count = 300_000_000  # The most text that is used beyond that sample.
    max_cells: Count = 50_000_000  # Documents beyond the sample are used up to this many documents × classes.

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.max_trust >= self.min_trust, f"self_train.max_trust must be at least min_trust, {self.min_trust}.")


@dataclass(frozen=True)
class AssessmentSettings(RangeChecked):
    group = "assess"
    min_documents: Count = 20  # Fewer documents of a language are no evidence.
    error: Positive = 0.06  # The standard error of the estimate from the halves of the pairs, beyond that of sampling,
    error_encoder: Positive = 0.05  # of the mean confidence with an encoder,
    error_translated: Positive = 0.06  # and of the score on held-out translations.
    vote_gain: NonNegative = 6.0  # The coefficient of self-training's gain, fitted on the benchmarks' dev splits.
    # With an encoder, a changed prediction gains this × the vote's r² × the accuracy above chance, up to r².
    vote_gain_encoder: NonNegative = 2.0
    small_loss: Share = 0.04  # A target that comes this near the source's accuracy does not need more pairs.
    validated_documents: Count = 1000  # Cross-validation fits no further fold once it has scored this many.


@dataclass(frozen=True)
class DoubtSettings(RangeChecked):
    group = "doubt"
    padding: NonNegative = 0.4  # A text with only this much of a rare word has half the sharpness. 0 turns that off.
    misled: Share = 0.3  # This share of a transferred language's mistakes cannot be told from its scores.
    min_documents: Count = 20  # With fewer of its own, a transferred language's sharpness is lowered by a rule:
    few_classes: Count = 10  # by (this / classes), if there are more,
    class_exponent: NonNegative = 0.1  # to this power,
    glossary: Share = 1 / 3  # and by this × the share of the pairs that are terms.
    error: Positive = 0.05  # How far the mean confidence is thought to be from the accuracy, before data.dev is seen.


@dataclass(frozen=True)
class ScopeSettings(RangeChecked):
    group = "scope"
    enabled: bool = True  # With false, every text is in scope.
    max_rejected: Share = 0.004  # The fraction of the out-of-fold documents that may be rejected as out of scope.
    min_mean: _BelowOne = 0.92  # Their lowest mean probability of being in scope.
    min_mean_transferred: _BelowOne = 0.96  # In its place where the documents are those of another language.
    min_examples: Count = 10  # A language with fewer positive or negative examples gets no scope model.


@dataclass(frozen=True)
class MeaningSettings(RangeChecked):
    group = "meanings"
    rounds: Count = 5  # Of IBM Model 1.
    min_links: Positive = 1.4  # The expected alignments that a meaning needs, which no single pair can give.
    min_share: Share = 0.16  # A word in n pairs also needs `min_share`·n + `min_links`/2 of them.
    max_words: Count = 30_000  # Only the commonest words of each language are kept.


GROUPS: list[Any] = [
    DetectionRule,
    BoilerplateSettings,
    SplitSettings,
    ProjectionSettings,
    RefitSettings,
    GlossSettings,
    CalibrationSettings,
    FewShotSettings,
    TeachingSettings,
    SelfTrainingSettings,
    DistillationSettings,
    AssessmentSettings,
    DoubtSettings,
    ScopeSettings,
    MeaningSettings,
]
