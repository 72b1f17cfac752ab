"""The values of a `device` setting. This module does not import torch, so that prediction need not."""

import re

from clx.errors import require


def validate_device_name(name: object) -> None:
    require(
        isinstance(name, str) and re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", name),
        f"device must be auto, cpu, cuda or cuda:N, not {name!r}.",
    )
