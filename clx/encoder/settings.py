"""The `encoder.*` settings."""

from dataclasses import dataclass

from clx.paths import user_path
from clx.ranges import Count, NonNegative, RangeChecked

PRESETS = {
    "labse": "sentence-transformers/LaBSE",
    "minilm": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "mpnet": "sentence-transformers/paraphrase-multilingual-mpnet-base-v2",
}
# The commits that are tested.
REVISIONS = {
    PRESETS["labse"]: "836121a0533e5664b21c7aacc5d22951f2b8b25b",
    PRESETS["minilm"]: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    PRESETS["mpnet"]: "4328cf26390c98c5e3c738b4460a05b95f4911f5",
}


@dataclass(frozen=True)
class EncoderSettings(RangeChecked):
    """conf/encoder/none.yaml describes each field."""

    group = "encoder"
    model: str | None
    revision: str | None
    tokens: Count
    cache: str | None
    cache_gb: NonNegative


def names_a_model(choice: str) -> bool:
    """Whether `encoder=choice` is short for `encoder.model=choice`, rather than the name of a file in conf/encoder."""
    return choice not in ("none", *PRESETS) and ("/" in choice or user_path(choice).is_dir())
