"""Paths as users type them."""

import os
from pathlib import Path


def user_path(typed: object) -> Path:
    """With `~` as the home folder. `Path.expanduser` would raise for a name such as `~old.csv`."""
    return Path(os.path.expanduser(str(typed)))
