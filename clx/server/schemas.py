"""What the server takes and gives, and its limits. Requests are checked against these types."""

from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct, UnsetType

from clx.messages.kinds import Kind
from clx.model.cascade import EncoderUse

MOST_BYTES = 1_000_000  # of JSON in a request
MOST_TEXTS = 1000
MOST_EXPLAINED = 20_000  # characters
MOST_FILE_BYTES = 20_000_000
MOST_FILE_ROWS = 100_000
MOST_ENCODED = 5000  # texts that wait for the encoder, or rows of a file that it may have to read
MOST_FILES = 4  # at once
MOST_WAITING = 100  # large requests and explanations
BODY_TIMEOUT = 120  # seconds

_Tag = Annotated[str, Meta(max_length=64)]
_Probability = Annotated[float, Meta(ge=0, le=1)]
_Places = Annotated[int, Meta(ge=0, le=20)]
_Tags = Annotated[list[_Tag | None], Meta(max_length=MOST_TEXTS)]
_AbstainReason = Literal["out_of_scope", "unknown_language", "no_known_words", "low_confidence"]
_Name = Annotated[str, Meta(max_length=1000)]


class AnswerOptions(Struct, kw_only=True, forbid_unknown_fields=True):
    min_confidence: Annotated[_Probability | None, Meta(description="A text gets no label below this.")] = None
    top_k: Annotated[_Places | None, Meta(description="Add so many of the likeliest classes.")] = None
    encoder: Annotated[EncoderUse | None, Meta(description="By default, as the server was started.")] = None


class PredictRequest(AnswerOptions, kw_only=True):
    texts: Annotated[list[str | None], Meta(max_length=MOST_TEXTS)]
    language: Annotated[_Tag | _Tags | None, Meta(description="One for all texts, or one each. Null is detected.")] = (
        None
    )


class FileQuery(AnswerOptions, kw_only=True):
    name: Annotated[_Name, Meta(description="The file's name, whose ending gives its format. A form has one.")] = ""
    language: Annotated[_Tag | None, Meta(description="Of all rows. By default, their own, or detected.")] = None
    text: Annotated[list[_Name], Meta(description="The columns of the text. By default, as in training.")] = []
    sheet: Annotated[_Name | None, Meta(description="Of a workbook. By default, the first with those columns.")] = None
    language_column: _Name | None = None
    encoding: _Tag = "utf-8"


class ExplainRequest(Struct, forbid_unknown_fields=True):
    text: Annotated[str, Meta(max_length=MOST_EXPLAINED)]
    language: _Tag | None = None
    label: Annotated[_Name | None, Meta(description="By default, each class that is predicted.")] = None


class Prediction(Struct):
    """`top_k` adds `top_1`, `top_1_probability`, `top_2` and so on."""

    predicted: str | list[str] | None
    confidence: float | None
    language: str | None
    abstain_reason: Annotated[_AbstainReason | None, Meta(description="Why `predicted` is null, if it is.")]
    answered_by: Literal["table", "encoder"] | UnsetType | None = UNSET


class PredictReply(Struct):
    predictions: list[Prediction]


class WordShare(Struct):
    text: str
    spans: Annotated[list[tuple[int, int]], Meta(description="Starts and ends in the text, in code points.")]
    share: float
    meaning: str | None


class WeightedSegment(Struct):
    """A part of the text that is scored by itself."""

    text: str
    span: Annotated[tuple[int, int], Meta(description="Its start and end in the text, in code points.")]
    kind: Annotated[str, Meta(description=f"One of {', '.join(kind.name.lower() for kind in Kind)}.")]
    language: str | None
    scope: Annotated[float | None, Meta(description="The probability that it is in scope, if a scope model read it.")]
    weight: Annotated[float, Meta(description="The weights of a text's segments sum to 1.")]


class LabelShares(Struct):
    """The score is the offset plus the words' shares."""

    language: str
    label: str
    probability: float
    score: float
    offset: float
    words: list[WordShare]
    segments: list[WeightedSegment]


class ExplainReply(Struct):
    explanations: list[LabelShares]


class ModelReply(Struct):
    model: Annotated[str, Meta(description="The start of its checksum.")]
    classes: list[str]
    multilabel: bool
    languages: Annotated[dict[str, str | None], Meta(description="Each one's verdict from training.")]
    encoder: str | None


class Health(Struct, omit_defaults=True):
    """It is `stale` while the file on disk cannot be used. A caller without the token gets only the status."""

    status: Literal["ok", "stale"]
    model: str | None = None
    loaded: str | None = None
    error: str | None = None


class Refusal(Struct):
    error: str


class ExplainErrorResponse(Refusal):
    """`abstain_reason` and `segments` are present if the request is valid, but the table gives the text no label."""

    abstain_reason: _AbstainReason | UnsetType = UNSET
    segments: list[WeightedSegment] | UnsetType = UNSET
