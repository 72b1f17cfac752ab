"""Recognising the tables of pandas, polars, Arrow and Hugging Face, without importing any of those."""

from collections.abc import Sized
from typing import Any

from clx.errors import require


def is_table(data: Any) -> bool:
    """A column has Arrow's stream interface too, so that does not tell."""
    return hasattr(data, "column_names") or hasattr(type(data), "columns") or hasattr(type(data), "schema")


def column_names(data: Any) -> list[Any]:
    """Empty for anything but a table. Arrow's `columns` are the arrays themselves."""
    return list(getattr(data, "column_names", None) or getattr(data, "columns", []))


def require_collected(table: Any, name: str) -> None:
    """A lazy table has no length."""
    require(isinstance(table, Sized), f"{name} is a {type(table).__name__}. Collect it into a table first.")
