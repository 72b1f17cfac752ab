"""A model from a stranger, and any text: a clear refusal or an answer, and no kernel leaves its arrays."""

import json
import os
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from common import save_with_checksums
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import clx
from clx import ClxError
from clx.encoder.encoder import Encoder
from clx.encoder.remembering import identify
from clx.encoder.settings import EncoderSettings
from clx.model import drift
from clx.model.cascade import OTHER, Cascade, EncoderHead
from clx.model.head import Head
from clx.model.storage import save
from clx.text.pieces import Pieces, Segmenting
from clx.text.stems import Stems

GERMAN = "Die Rechnung wurde doppelt abgebucht"
TEXTS = [GERMAN, "Mi paquete no ha llegado", "My invoice is wrong 我喜欢猫", ""]


@pytest.fixture(scope="module")
def stored(model, sample, tmp_path_factory, encoder):
    """The header and tensors of a model with plain features, stems, pieces, a packed table and an encoder."""
    heads = dict(model.heads)
    for code, features in (("en", Stems(1, True)), ("es", Pieces(200, 1))):
        phi = features.learn([(code, [row[code] for row in sample.memory])])
        heads[code] = Head(phi, np.eye(phi.size, 4, dtype=np.float32), heads[code].bias)
    folder = tmp_path_factory.mktemp("kinds")
    taught = EncoderHead(np.eye(32, 4, dtype=np.float32), heads["de"], np.ones(32, np.float32), 0.9)
    cascade = Cascade(
        Encoder(identify(EncoderSettings(str(encoder), None, 128, None, 0))), {"de": taught, OTHER: taught}
    )
    save(replace(model, heads=heads, cascade=cascade), folder)
    with safe_open(folder / "model.safetensors", "np") as file:
        return file.metadata()["clx"], load_file(folder / "model.safetensors")


def outcome(folder, header, tensors):
    """The message that refuses the file, or None if all that a model offers works."""
    save_with_checksums(folder / "model.safetensors", json.loads(header), tensors)
    try:
        model = clx.load(folder)
        assert len(model.predict(TEXTS)) == len(TEXTS)
        for language in model.languages:
            assert model.predict_proba(TEXTS, language).shape == (len(TEXTS), len(model.classes))
            model.explain(GERMAN, language)
        drift.compare(model, drift.observe(model, [f"{text} {'x' * n}" for text in TEXTS for n in range(50)]))
    except ClxError as error:
        return str(error)
    return None


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(min(len(value), 1)):
            yield from places(value[key], (*path, key))


def changed(header, path, value):
    root = inner = {"": json.loads(header)}
    for key in ("", *path)[:-1]:
        inner = inner[key]
    inner[("", *path)[-1]] = value
    return json.dumps(root[""])


def test_the_undamaged_file_works(stored, tmp_path):
    assert outcome(tmp_path, *stored) is None
    assert {"en/present", "es/pieces", "de/table"} <= stored[1].keys()


def test_no_value_in_the_header_gives_a_traceback(stored, tmp_path):
    header, tensors = stored
    rng, wrong = np.random.default_rng(0), [None, -1, 10**30, float("inf"), "detector", "\ud800\0", [], [[]], {}]
    paths = [path for path in places(json.loads(header)) if path and "checksum" not in path[0]]
    read = [path for path in paths if path[0] != "about" or path[1:2] in ((), ("columns",))]
    for path in read:
        for number in rng.choice(len(wrong), 3, replace=False):
            outcome(tmp_path, changed(header, path, wrong[number]), tensors)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["classes"], []),
        (["classes"], "abcd"),
        (["classes"], ["a", "a", "b", "c"]),
        (["classes"], list(map(str, range(100_000)))),
        (["languages"], ["en", "de", "detector"]),
        (["features", "de", "ngram"], 1),
        (["features", "de", "ngram"], 300),
        (["features", "detector", "kind"], "means"),
        (["features", "de", "kind"], "os.system"),
        (["shared", "de/table"], "detector/table"),
        (["shared", "de/folding"], "de/keys"),
        (["own_words"], 1),
        (["targets"], "de"),
        (["about", "columns"], None),
        (["encoder", "tokens"], 0),
        (["encoder", "file_patterns"], ["*.py"]),
        (["encoder", "file_patterns"], []),
        (["thresholds"], {"fr": 0.5}),
        (["summary"], None),
        (["summary", "foreign"], [1.5, 0]),
        (["summary", "languages", "en", "confidence"], [0.5, float("nan")]),
        (["summary", "languages", "en", "unknown_words"], [0.5]),
        (["summary", "languages", "en", "documents"], -1),
        (["detection_rule"], None),
        (["detection_rule"], {"doubt": -1.2}),
        (["detection_rule", "unknown"], 1.0),
        (["detection_rule", "doubt"], "-1.2"),
        (["detection_rule", "doubt"], float("nan")),
        (["detection_rule", "doubt"], -(10**400)),
        (["detection_rule", "rarest"], 0),
        (["detection_rule", "syllabic_from"], 10**30),
        (["detection_rule", "syllabic_from"], 10**400),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_header_that_does_not_fit_is_refused(stored, tmp_path, path, value):
    assert "damaged" in outcome(tmp_path, changed(stored[0], path, value), stored[1])


@pytest.mark.parametrize("header", ["", "[" * 100_000, "null", "[]", "1"], ids=lambda header: header[:4])
def test_a_header_that_is_no_object_is_refused(stored, tmp_path, header):
    save_file(stored[1], tmp_path / "model.safetensors", {"clx": header})
    with pytest.raises(ClxError, match="damaged"):
        clx.load(tmp_path)


def test_every_tensor_of_another_shape_or_type_is_refused(stored, tmp_path):
    header, tensors = stored
    for name, array in tensors.items():
        for other in (array[None], array.astype(np.int64), None):
            others = {key: tensor for key, tensor in (tensors | {name: other}).items() if tensor is not None}
            assert outcome(tmp_path, header, others), name
        if name != "seen" and array.size > 1:
            assert outcome(tmp_path, header, tensors | {name: array[:1]}), name


@pytest.mark.parametrize("doubt", [(0, 1, 0), (1, -1, 0), (1, 1, -0.1), (1, 1, 1.1)])
def test_a_doubt_that_would_give_no_probabilities_is_refused(stored, tmp_path, doubt):
    assert "damaged" in outcome(tmp_path, stored[0], stored[1] | {"de/doubt": np.array(doubt, float)})


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 3e38, -3e38])
def test_weights_that_would_give_no_finite_score_are_refused(stored, tmp_path, value):
    for name in ("de/table", "de/idf", "en/weights", "detector/usual"):
        tensor = stored[1][name].astype(np.float32)
        tensor.flat[-1] = value
        assert f"{name} has the wrong" in outcome(tmp_path, stored[0], stored[1] | {name: tensor})


def test_an_idf_of_zero_is_refused(stored, tmp_path):
    assert "de/idf is not positive" in outcome(tmp_path, stored[0], stored[1] | {"de/idf": 0 * stored[1]["de/idf"]})


@pytest.mark.parametrize(
    "tensor",
    [
        {"dtype": "U32", "shape": [2**40], "data_offsets": [0, 8]},
        {"dtype": "U32", "shape": [2**40], "data_offsets": [0, 2**42]},
        {"dtype": "BF16", "shape": [4], "data_offsets": [0, 8]},
        {"dtype": "F8_E4M3", "shape": [8], "data_offsets": [0, 8]},
    ],
)
def test_a_declared_size_or_type_is_not_believed(stored, write, tensor):
    header = json.dumps({"__metadata__": {"clx": stored[0]}, "folding": tensor}).encode()
    with pytest.raises(ClxError, match="damaged"):
        clx.load(write("model.safetensors", struct.pack("<Q", len(header)) + header + bytes(8)))


def test_only_the_pieces_of_a_sentencepiece_model_are_read(stored):
    pieces = stored[1]["es/pieces"]
    model = ModelProto.FromString(pieces.tobytes())
    model.normalizer_spec.precompiled_charsmap = struct.pack("<I", 1024) + b"\xfe" * 1024 + b"\0"
    model.trainer_spec.byte_fallback = True
    assert list(Segmenting(np.frombuffer(model.SerializeToString(), np.uint8))(TEXTS)) == list(
        Segmenting(pieces)(TEXTS)
    )
    model.pieces[1].piece = "a" * 100_000
    for data in (model.SerializeToString(), b"", b"\xff" * 9):
        with pytest.raises(ClxError, match="damaged"):
            Segmenting(np.frombuffer(data, np.uint8))(TEXTS)


def test_no_kernel_leaves_its_arrays_whatever_the_folding_the_keys_or_the_text():
    """This needs a process in which numba compiles the kernels with bounds checks."""
    script = Path(__file__).with_name("within_bounds.py")
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_OPT": "0"}
    result = subprocess.run([sys.executable, script], env=checked, capture_output=True, text=True, check=False)
    assert result.stdout == "in bounds\n", result.stderr
