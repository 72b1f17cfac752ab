"""The ranges of numeric settings, as types that a dataclass of settings checks when it is made."""

import math
from dataclasses import fields
from typing import Annotated, Any, ClassVar, get_args

from clx.errors import require

Count = Annotated[int, "at least 1", lambda value: value >= 1]
FoldCount = Annotated[int, "from 2 to 100", lambda value: 2 <= value <= 100]
Several = Annotated[int, "2 or more", lambda value: value >= 2]
Finite = Annotated[float, "a finite number", math.isfinite]
Positive = Annotated[float, "above 0", lambda value: 0 < value < math.inf]
NonNegative = Annotated[float, "0 or more", lambda value: 0 <= value < math.inf]
Share = Annotated[float, "from 0 to 1", lambda value: 0 <= value <= 1]


class RangeChecked:
    group: ClassVar[str]
    """What the settings' keys start with, as `method` does in `method.mu`."""

    def __post_init__(self: Any) -> None:
        for field in fields(self):
            for kind in (field.type, *get_args(field.type)):  # The second finds the range in `Count | None`.
                if hasattr(kind, "__metadata__") and (value := getattr(self, field.name)) is not None:
                    wanted, holds = kind.__metadata__
                    require(holds(value), f"{self.group}.{field.name} must be {wanted}, not {value}.")
