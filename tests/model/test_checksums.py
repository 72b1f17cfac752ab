"""A model file with damaged bytes gives the original answers or a ClxError, through every entry point."""

import json
import pickle
import shutil

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import clx
from clx.data.settings import SAMPLE
from clx.model.storage import load_whole

GERMAN = "Die Rechnung wurde doppelt abgebucht"


@pytest.fixture
def model_path(sample_folder, tmp_path):
    return shutil.copytree(sample_folder, tmp_path / "model") / "model.safetensors"


def read_model_file(path):
    with safe_open(path, "np") as file:
        return file.metadata(), load_file(path)


def flip_bit(tensor):
    damaged = tensor.copy()
    damaged.view(np.uint8).flat[0] ^= 1
    return damaged


def damage_tensor(path, name):
    metadata, tensors = read_model_file(path)
    save_file(tensors | {name: flip_bit(tensors[name])}, path, metadata)


def test_one_flipped_bit_in_any_tensor_is_detected(model_path):
    metadata, tensors = read_model_file(model_path)
    assert load_whole(model_path)[1] == json.loads(metadata["clx"])["checksum"]
    for name in (name for name, tensor in tensors.items() if tensor.size):
        save_file(tensors | {name: flip_bit(tensors[name])}, model_path, metadata)
        with pytest.raises(clx.ClxError, match=f"the checksum of {name} is wrong"):
            pickle.dumps(clx.load(model_path))  # Pickling reads every language.


@pytest.mark.parametrize(
    ("original", "replacement"),
    [
        (b"account", b"acc0unt"),
        (b'\\"checksum', b'\\"checksun'),
        (b'format\\": 3', b'format\\": 2'),
        (b'format\\": 3', b'format\\": 1'),
        (b'"es/words":', b'"es/wordz":'),
    ],
)
def test_an_edited_header_is_refused_on_loading(model_path, original, replacement):
    model_path.write_bytes(model_path.read_bytes().replace(original, replacement, 1))
    with pytest.raises(clx.ClxError, match="damaged"):
        clx.load(model_path)


def test_a_language_is_verified_only_when_it_is_used(model_path, model):
    damage_tensor(model_path, "es/table")
    damaged_model = clx.load(model_path)
    np.testing.assert_array_equal(damaged_model.predict_proba([GERMAN]), model.predict_proba([GERMAN]))
    for _ in range(2):
        with pytest.raises(clx.ClxError, match="damaged"):
            damaged_model.predict(["Mi paquete no ha llegado"])


@pytest.mark.parametrize(
    "arguments",
    [
        ["predict", "model", SAMPLE / "test.csv", "-o", "output.csv"],
        ["suggest", "model", SAMPLE / "test.csv", "-o", "output.csv"],
        ["explain", "model", GERMAN],
        ["info", "model"],
        ["evaluate", "model=model", "data=sample"],
    ],
    ids=lambda arguments: arguments[0],
)
def test_every_command_refuses_damaged_weights(command, model_path, tmp_path, arguments):
    damage_tensor(model_path, "de/table")
    assert "the checksum of de/table is wrong" in command(*arguments).status
    assert not (tmp_path / "output.csv").exists()


@pytest.mark.parametrize("size", [None, 100_000, 100, 0])
def test_training_replaces_a_damaged_or_truncated_model(train, model_path, size):
    damage_tensor(model_path, "detector/table")
    model_path.write_bytes(model_path.read_bytes()[:size])
    assert train("method=source_only").model.predict(["My invoice is wrong"]) == ["billing"]


@pytest.mark.parametrize("size", [None, 100])
def test_training_does_not_replace_another_programs_safetensors_file(command, model_path, size):
    save_file({"weight": np.ones(100)}, model_path, {"format": "pt"})
    model_path.write_bytes(content := model_path.read_bytes()[:size])
    assert "no clx model to replace" in command("train", "output=model", "overwrite=true").status
    assert model_path.read_bytes() == content
