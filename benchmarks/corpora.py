"""The files of News, SIB-200 and the short texts, read without clx, and the command line."""

import csv
import sys
from pathlib import Path
from typing import Any

TARGETS = ("amh", "hau", "ibo", "lug", "sna", "swa", "xho", "yor")
CLX = (sys.executable, "-m", "clx")


def news(root: Path, language: str, split: str) -> list[dict[str, str]]:
    """The rows that the task scores."""
    return [row for row in _rows(root / "masakhanews" / language, split) if row["category"] != "religion"]


def sib200(root: Path, folder: str, *splits: str) -> list[dict[str, str]]:
    return [row for split in splits for row in _rows(root / "sib-200" / folder, split)]


def short_texts(folder: Path, split: str) -> tuple[list[str], list[Any]]:
    """The texts and their labels."""
    with (folder / f"{split}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["text"] for row in rows], [row["label"] for row in rows]


def _rows(folder: Path, split: str) -> list[dict[str, str]]:
    csv.field_size_limit(10**8)
    with (folder / f"{split}.tsv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def article(row: dict[str, str]) -> str:
    return f"{row['headline']}\n{row['text']}"


def write_table(path: Path, rows: list[dict[str, str]]) -> Path:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path
