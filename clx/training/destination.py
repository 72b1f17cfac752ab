"""The folder that a model is saved in, and what may be replaced there without asking."""

import hashlib
from collections.abc import Collection, Iterable
from pathlib import Path

from clx.atomic import can_write_in, nearest_existing
from clx.data.settings import SAMPLE
from clx.errors import ClxError, abridged, require
from clx.model import storage
from clx.model.classifier import Model
from clx.model.header import ModelHeader

_MOST_NAMED = 10


class ReplacementError(ClxError):
    """Saving would lose something of a model that is already there."""


def check_destination(folder: Path) -> ModelHeader | None:
    """Refuse a directory that is read-only or holds something else. Return any readable model's header."""
    nearest = nearest_existing(folder)
    require(nearest.is_dir(), f"A model cannot be saved in {folder}: {nearest} is a file.")
    require(can_write_in(nearest), f"A model cannot be saved in {folder}: {nearest} is read-only.")
    if nearest != folder or all(path.name.startswith(".") for path in folder.iterdir()):
        return None
    try:
        return storage.load_header(folder)
    except ClxError:
        model_file = folder / storage.FILE_NAME
        if model_file.is_file() and storage.is_truncated_model(model_file):
            return None
        raise ClxError(f"{folder} holds files, but no clx model to replace. Name a new or empty folder.") from None


def refuse_loss(folder: Path, languages: Collection[str], from_sample: bool, advice: str) -> None:
    """Refuse to replace a model by one that lacks some of its languages, or a user's model by the sample's."""
    earlier = check_destination(folder)
    if earlier is None:
        return
    if from_sample and not _is_of_the_sample(earlier):
        raise ReplacementError(
            f"{folder} holds your model of {abridged(earlier['classes'], _MOST_NAMED)}. With no data.train=, it would "
            f"be replaced by a model of the bundled sample. Name your documents with data.train=FILE. {advice}"
        )
    if lost := [code for code in earlier["languages"] if code not in languages]:
        raise ReplacementError(
            f"The model in {folder} has {', '.join(lost)}, which would be lost, as the new one has only "
            f"{', '.join(languages)}. Give the pairs of every language, or add to the model with extend=. {advice}"
        )


def refuse_earlier_sweep(folders: Iterable[Path]) -> None:
    """A job's number says nothing of its settings, so a sweep replaces none of the models in these `folders`."""
    if taken := [str(folder) for folder in folders if (folder / storage.FILE_NAME).exists()]:
        raise ReplacementError(
            f"This sweep would write over or among the models of an earlier one: {abridged(taken, _MOST_NAMED)}. "
            "Name another folder, or add overwrite=true to replace those with the same numbers."
        )


def save_model(model: Model, folder: Path) -> None:
    """Also remove what describes the model that was there before."""
    storage.save(model, folder)
    for name in (storage.METRICS_FILE, storage.REPORT_FILE):
        (folder / name).unlink(missing_ok=True)


def _is_of_the_sample(header: ModelHeader) -> bool:
    """Whether it was trained on the sample's tickets, and on no file but the sample's."""
    sample = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in SAMPLE.iterdir()}
    used = {checksum for checksums in header["about"].get("sha256", {}).values() for checksum in checksums}
    return sample["tickets.csv"] in used and used <= set(sample.values()) and "added" not in header["about"]
