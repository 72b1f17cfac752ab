"""The language detector's tuned numbers. A model stores them, so a new default changes no saved model."""

from dataclasses import dataclass
from typing import Annotated

from clx.errors import require
from clx.ranges import Finite, NonNegative, RangeChecked, Share

_CodePoint = Annotated[int, "a code point", lambda value: 0 <= value <= 0x10FFFF]
_Probability = Annotated[float, "from 1e-30 to 1", lambda value: 1e-30 <= value <= 1]


@dataclass(frozen=True)
class DetectionRule(RangeChecked):
    """Decides whether a text is in the language that fits it best, or in one that the model lacks.

    Each word adds evidence, in natural log odds. A related language shares many words, so each rival, a language that
    the model lacks and that has a stop list, sums a penalty for the words of its list. The text's evidence is

        Σ evidence(word) - max over the rivals of Σ penalty(word in the rival's list)

    The defaults come from one logistic regression on development texts; see docs/prediction.md. `Detector` defines a
    feature's score and a language's usual score.
    """

    group = "detector"
    seen_short: Finite = 0.89  # The evidence of a word that the language's training text has, of one or two letters,
    seen_medium: Finite = 1.65  # of three,
    seen_long: Finite = 2.03  # and of more.
    seen_score: NonNegative = 0.3  # The weight of a seen word's score,
    seen_usual: Finite = -0.19  # and of the usual score.
    seen_unlisted: Finite = -0.69  # Added if the language has a stop list, and the seen word is not in it.
    seen_accents: Finite = -2.91  # Added if the training text has accents, but never these on the seen word.
    unseen_short: Finite = 1.76  # Likewise by size, for a word that the training text lacks.
    unseen_medium: Finite = 1.17
    unseen_long: Finite = 1.31
    unseen_usual: Finite = -0.23
    unseen_length: Finite = -0.17  # Added for each of an unseen word's first 12 characters,
    unseen_listed: Finite = 1.8  # if it is in the language's stop list,
    unseen_letter: Finite = -1.98  # and if it has a letter that is not in the language's alphabet.
    rival_shared: NonNegative = 2.81  # The penalty of a rival's stop word that is in the language's stop list too,
    rival_seen: NonNegative = 1.98  # that is only in the language's training text,
    rival_unseen: NonNegative = 3.15  # and that is in neither.
    ngram_score: NonNegative = 0.67  # The weight of the scores of an unseen word's n-grams.
    ngram_threshold: NonNegative = 2.57  # Such an n-gram counts against the language if it scores less than this.
    unspaced_score: NonNegative = 0.54  # The weight of an n-gram's score in a script without spaces.
    unspaced_threshold: NonNegative = 0.56  # It counts against the language below this share of the usual score.
    syllabic_from: _CodePoint = 0x590  # From Hebrew on, a character counts as two letters, as it is about a syllable.
    doubt: Finite = -4.3  # A text gets no language if its evidence is less than this.
    slack: NonNegative = 0.0  # A short text may fall this far below `doubt` in a language that has no labels.
    certainty: Finite = 6.0  # A text is accepted as soon as the evidence of its first words reaches this.
    switch: NonNegative = 25.0  # What a change of language within a text costs, as a sum of features' scores.
    foreign: NonNegative = 0.45  # There, a feature of an unknown language scores this share of the mean usual score.
    borrowed: Share = 0.05  # A language without labels uses the labelled ones' words at least this often beside them.
    plain: Share = 0.6  # A text is not in its stated language if that has under this share of another's score.
    rarest: _Probability = 1e-6  # A feature's probability in a language that has not shown it.

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.certainty >= self.doubt, f"detector.certainty must be at least detector.doubt, {self.doubt}.")
