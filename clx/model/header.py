"""The JSON header of a model file: its schema, and the migration of earlier formats' headers."""

import json
from dataclasses import fields
from typing import Annotated, Any, NotRequired, TypedDict, cast

import msgspec

from clx.encoder.encoder import EncoderIdentity
from clx.errors import require
from clx.model.cascade import OTHER
from clx.model.detection.rule import DetectionRule
from clx.model.summary import Mean
from clx.model.tensors import TensorFile

FORMAT = 3
METADATA_KEY = "clx"
DETECTOR = "detector"
# Format 1 does not store the detector's rule. It had these values, which must not follow the defaults.
_FORMAT_1_RULE = {
    "seen_short": 0.7, "seen_medium": 1.75, "seen_long": 2.8, "seen_score": 0.37, "seen_usual": -0.55,
    "unseen_short": -2.1, "unseen_medium": -2.0, "unseen_long": -1.15, "unseen_usual": 0.13,
    "ngram_score": 0.57, "ngram_threshold": 3.9, "unspaced_score": 0.3, "unspaced_threshold": 0.58,
    "syllabic_from": 0x590, "doubt": -1.2, "certainty": 8.0, "rarest": 1e-6,
    "slack": 0.0, "switch": 1e9, "foreign": 0.0, "borrowed": 0.0, "plain": 0.0,
}  # fmt: skip
# Formats 1 and 2 have no stop lists or alphabets. With these values, the rule gives their results.
_FORMAT_2_RULE_ADDITIONS = {
    "seen_unlisted": 0.0, "seen_accents": 0.0, "unseen_length": 0.0, "unseen_listed": 0.0, "unseen_letter": 0.0,
    "rival_shared": 0.0, "rival_seen": 0.0, "rival_unseen": 0.0,
}  # fmt: skip
_FORMAT_2_ENCODER_PATTERNS = ("*.safetensors", "*.json", "*.txt", "*.model")

_Names = Annotated[list[str], msgspec.Meta(min_length=1)]


class _FeaturesEntry(TypedDict):
    kind: str
    ngram: int
    stemmer: NotRequired[Annotated[str, msgspec.Meta(pattern="^[a-z_]+$")] | None]
    stop_words: NotRequired[list[str]]


class _TrainedColumns(TypedDict):
    text: _Names
    label: _Names
    several: list[str]


class _TunedEntry(TypedDict):
    settings: dict[str, Any]


class _About(TypedDict):
    columns: _TrainedColumns
    settings: NotRequired[dict[str, Any]]
    tuned: NotRequired[dict[str, _TunedEntry]]
    versions: NotRequired[dict[str, str]]
    sha256: NotRequired[dict[str, list[str]]]
    verdicts: NotRequired[dict[str, str]]
    added: NotRequired[list[dict[str, Any]]]


class ProfileEntry(TypedDict):
    documents: int
    words: int
    unknown_words: Mean | None
    confidence: Mean | None


class _SummaryEntry(TypedDict):
    foreign: Mean
    languages: dict[str, ProfileEntry]


class ModelHeader(TypedDict):
    """The JSON object in the file. It may come from a stranger, so every field that clx reads is checked."""

    format: Annotated[int, msgspec.Meta(ge=1)]
    classes: _Names
    multilabel: bool
    shared: dict[str, str]
    languages: _Names
    features: dict[str, _FeaturesEntry]
    targets: list[str]
    own_words: bool
    lexicons: dict[str, str | None]
    detection_rule: DetectionRule
    detection_cues: bool
    encoder: NotRequired[EncoderIdentity]
    thresholds: NotRequired[dict[str, float]]
    summary: NotRequired[_SummaryEntry]
    about: _About


def read_header(tensor_file: TensorFile) -> ModelHeader:
    """Return the validated header, with the fields that earlier formats lack. No checksum is verified."""
    path = tensor_file.path
    require(METADATA_KEY in tensor_file.metadata, f"{path} is not a clx model.")
    header = json.loads(tensor_file.metadata[METADATA_KEY])
    require(
        header["format"] <= FORMAT,
        f"{path} has format {header['format']}, and this clx reads formats up to {FORMAT}. Upgrade clx.",
    )
    if header["format"] == 1:
        header |= {"detection_rule": _FORMAT_1_RULE, "targets": []}
    if header["format"] <= 2:
        rule = {name: value for name, value in header["detection_rule"].items() if name != "discount"}
        header |= {"detection_rule": rule | _FORMAT_2_RULE_ADDITIONS, "detection_cues": False, "own_words": True}
    if header["format"] == 2 and "encoder" in header:
        header["encoder"] |= {"file_patterns": _FORMAT_2_ENCODER_PATTERNS, "lowercases_capitals": False}
    if header["detection_rule"].keys() != {field.name for field in fields(DetectionRule)}:  # No default may fill a gap.
        raise ValueError("the detection rule has the wrong fields")
    converted = msgspec.convert(header, ModelHeader)
    for names in (header["classes"], [*header["languages"], DETECTOR]):
        if len(set(names)) < len(names):
            raise ValueError("a class or a language is repeated")
    if header["lexicons"].keys() != set(header["languages"]):
        raise ValueError("the lists of words are not of its languages")
    if not header.get("thresholds", {}).keys() <= {*header["languages"], OTHER}:
        raise ValueError("an encoder head is not of its languages")
    return cast(ModelHeader, converted | {"about": header["about"]})  # The conversion drops undeclared keys.
