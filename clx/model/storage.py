"""Saves and loads a model as one safetensors file, which docs/model-format.md describes."""

import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import save as serialise

from clx.atomic import replacing
from clx.device_names import validate_device_name
from clx.encoder.encoder import Encoder
from clx.errors import ClxError, require
from clx.messages.boilerplate import Boilerplate
from clx.messages.content import CONTENT_NGRAM, ContentModel
from clx.model.cascade import Cascade, EncoderHead
from clx.model.checksums import VerifiedTensors, add_checksums
from clx.model.classifier import Model
from clx.model.detection.cues import LanguageCues
from clx.model.detection.detector import Detector
from clx.model.head import MAX_MARGIN, MAX_THRESHOLD, Doubt, Head, Scope
from clx.model.header import DETECTOR, FORMAT, METADATA_KEY, ModelHeader, ProfileEntry, read_header
from clx.model.lexicon import Lexicon, Vectors
from clx.model.summary import Profile, Summary
from clx.model.tensors import TensorFile
from clx.paths import user_path
from clx.sparse.cpu import halved
from clx.sparse.table import MAX_MAGNITUDE, AnyTable, SparseTable, dense, is_bounded
from clx.text.featuriser import Featuriser, plain
from clx.text.folding import Folding
from clx.text.means import Averaged
from clx.text.phi import Phi
from clx.text.pieces import Segmented, Segmenting
from clx.text.stems import Stemmed, Stemming

FILE_NAME = "model.safetensors"
METRICS_FILE, REPORT_FILE = "metrics.json", "report.html"  # Training writes these beside it.
_BOILERPLATE, _CONTENT = "boilerplate", "content"
_ENCODED = "encoded"  # follows a language's name, in the names of its encoder head
_SIDES = ("own", "labelled")  # of a language's word vectors
_FORMAT_2_WORD_LENGTH = 4  # Format 2 has the upper quartile of the words. This times that is about the median length.
_PACKED = 0.75  # A dense table with a smaller share of non-zeros is saved without its zeros.
_HEADER_PREFIX = f'{{"__metadata__":{{"{METADATA_KEY}":'.encode()
_SPARSE_PARTS = ("starts", "columns", "weights", "left", "right")


def model_files(path: str | os.PathLike[str]) -> list[Path]:
    """List the files of a model, given its folder or its one file."""
    given = user_path(os.fspath(path))
    return [given] if given.is_file() else [given / name for name in (FILE_NAME, METRICS_FILE, REPORT_FILE)]


def save(model: Model, folder: Path, file_name: str = FILE_NAME) -> None:
    cascaded = model.cascade.heads if model.cascade else {}
    heads = {**model.heads, **{f"{name}/{_ENCODED}": head.words for name, head in cascaded.items()}}
    foldings: list[Folding] = []
    tensors: dict[str, NDArray[Any]] = {
        f"{DETECTOR}/usual": model.detector.usual,
        "seen": model.seen,
    }
    if model.detector.cues:
        tensors |= {f"{DETECTOR}/{name}": array for name, array in vars(model.detector.cues).items()}
    tensors |= {f"{name}/{_ENCODED}/vectors": head.table for name, head in cascaded.items()}
    tensors |= {f"{name}/{_ENCODED}/subject": head.subject for name, head in cascaded.items()}
    for name, encoder_head in cascaded.items():
        tensors |= _describe_scope(encoder_head.scope, f"{name}/{_ENCODED}/vector_scope")
    features, tables = {}, {id(head.table): head.table for head in heads.values()}
    packed = {identity: _packed(table) for identity, table in tables.items()}
    packed[id(model.detector.head.table)] = {"table": dense(model.detector.head.table)}  # Every load would unpack it.
    for name, head in {**heads, DETECTOR: model.detector.head}.items():
        features[name], arrays = _described(head.featuriser)
        parts = arrays | packed[id(head.table)] | {"bias": head.bias, "offsets": head.offsets}
        parts["doubt"] = np.array(head.doubt)
        parts |= _describe_scope(head.scope, "scope")
        parts["folding"] = _first_equal(foldings, plain(head.featuriser).folding)
        tensors |= {f"{name}/{part}": array for part, array in parts.items() if array is not None}
    if model.boilerplate is not None:
        tensors[f"{_BOILERPLATE}/keys"] = model.boilerplate.keys
        tensors[f"{_BOILERPLATE}/median_length"] = np.array([model.boilerplate.median_length], float)
        tensors[f"{_BOILERPLATE}/folding"] = _first_equal(foldings, model.boilerplate.folding)
    if content := model.content:
        tensors |= {f"{_CONTENT}/keys": content.featuriser.keys, f"{_CONTENT}/idf": content.featuriser.idf.astype("f2")}
        tensors[f"{_CONTENT}/weights"] = content.weights.astype("f2")
        tensors[f"{_CONTENT}/folding"] = _first_equal(foldings, content.featuriser.folding)
    for name, lexicon in model.lexicons.items():
        tensors |= {f"{name}/words": _lines(lexicon.words), f"{name}/meanings": _lines(lexicon.meanings)}
        for side, vectors in zip(_SIDES, lexicon.vectors or (), strict=False):
            tensors |= {f"{name}/{side}/words": _lines(vectors.words), f"{name}/{side}/vectors": vectors.rows}
    profiles = model.summary.profiles if model.summary else {}
    for name, profile in profiles.items():
        tensors |= {f"{name}/summary/words": profile.words, f"{name}/summary/classes": profile.classes}
    first_names = {id(array): name for name, array in reversed(tensors.items()) if array.size}
    shared = {name: first for name, array in tensors.items() if (first := first_names.get(id(array), name)) != name}
    header = {
        "format": FORMAT,
        "classes": model.classes,
        "multilabel": model.multilabel,
        "shared": shared,
        "languages": list(model.detector.languages),
        "targets": list(model.detector.targets),
        "own_words": model.boilerplate is not None,
        "features": features,
        "lexicons": {name: lexicon.into for name, lexicon in model.lexicons.items()},
        "detection_rule": asdict(model.detector.rule),
        "detection_cues": model.detector.cues is not None,
        "about": model.about,
    }
    if model.cascade:
        header["encoder"] = asdict(model.cascade.encoder.identity)
        header["thresholds"] = {name: head.threshold for name, head in cascaded.items()}
    if model.summary:
        entries = {name: _build_profile_entry(profile) for name, profile in profiles.items()}
        header["summary"] = {"foreign": model.summary.foreign, "languages": entries}
    stored = {name: np.ascontiguousarray(array) for name, array in tensors.items() if name not in shared}
    with replacing(folder / file_name) as file:
        file.write(serialise(stored, {METADATA_KEY: json.dumps(add_checksums(header, stored))}))


def _describe_scope(scope: Scope | None, name: str) -> dict[str, NDArray[Any]]:
    return (
        {}
        if scope is None
        else {f"{name}/weights": scope.weights.astype("f2"), f"{name}/constants": np.array(scope[1:], float)}
    )


def _first_equal(seen: list[Folding], folding: Folding) -> Folding:
    """Equal tables are stored once, also where they were copied from another process or file."""
    seen.append(folding)
    return next(other for other in seen if np.array_equal(other, folding))


def _described(phi: Phi) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Return φ's entry in the header, and its arrays. The folding table is left out, as heads share it."""
    inner = plain(phi)
    header: dict[str, Any] = {"kind": "plain", "ngram": inner.ngram}
    arrays: dict[str, NDArray[Any]] = {"keys": inner.keys, "idf": inner.idf}
    match phi:
        case Stemmed(stemming=stemming):
            header |= {"kind": "stems", "stemmer": stemming.stemmer, "stop_words": list(stemming.stop_words)}
        case Segmented(segmenting=segmenting):
            header["kind"], arrays["pieces"] = "sentencepiece", segmenting.model
        case Averaged():
            header["kind"] = "means"
    return header, arrays


def _build_profile_entry(profile: Profile) -> ProfileEntry:
    return ProfileEntry(
        documents=profile.documents,
        words=len(profile.words),
        unknown_words=profile.unknown_words,
        confidence=profile.confidence,
    )


def _packed(table: AnyTable) -> dict[str, NDArray[Any]]:
    if isinstance(table, SparseTable):
        parts: list[NDArray[Any]] = [table.starts, table.columns.astype("u2"), halved(table.weights), *table.parts[3:]]
        return {f"sparse/{name}": part for name, part in zip(_SPARSE_PARTS, parts, strict=True)}
    present = table != 0
    if np.count_nonzero(present) >= _PACKED * table.size:
        return {"table": halved(table)}
    return {"present": np.packbits(present), "weights": halved(table[present])}


def _lines(words: Sequence[str]) -> NDArray[np.uint8]:
    return np.frombuffer("\n".join([*words, ""]).encode(), np.uint8)


def load(
    path: str | os.PathLike[str], encoder_model: str | os.PathLike[str] | None = None, device: str = "auto"
) -> Model:
    """Open a model's directory or file. A language's weights are read and verified when they are first used.

    `encoder_model` is a directory that has the model's encoder, or its name at Hugging Face, which allows a download.
    `device` is where that encoder runs: "auto", "cpu", "cuda" or "cuda:N". The linear models always run on the CPU.
    """
    return _open_model(path, encoder_model, device)[0]


def load_whole(
    path: str | os.PathLike[str], encoder_model: str | None = None, device: str = "auto"
) -> tuple[Model, str]:
    """Read and verify every tensor now, so that the model needs its file no more. Also return its checksum."""
    model, tensors = _open_model(path, encoder_model, device)
    with _reading(model_files(path)[0]):
        tensors.read_all()
    cascade = model.cascade and replace(model.cascade, heads=dict(model.cascade.heads))
    return replace(model, heads=dict(model.heads), lexicons=dict(model.lexicons), cascade=cascade), tensors.checksum


def load_header(path: str | os.PathLike[str]) -> ModelHeader:
    """Return the header of the model at `path`, even if its tensors are damaged."""
    file = _find_model_file(path)
    with _reading(file):
        return read_header(TensorFile(file))


def is_truncated_model(path: Path) -> bool:
    """Return whether the file `path` is empty, or starts as a model does and is no valid safetensors file."""
    try:
        TensorFile(path)
    except SafetensorError:
        with path.open("rb") as file:
            start = file.read(8 + len(_HEADER_PREFIX))  # The header's length takes 8 bytes.
        return not start or start.endswith(_HEADER_PREFIX)
    return False


def _find_model_file(path: str | os.PathLike[str]) -> Path:
    location = user_path(os.fspath(path))
    file = model_files(path)[0]
    missing_path = file if location.is_dir() else location
    require(file.is_file(), f"There is no model at {location}: {missing_path} does not exist.")
    return file


def _open_model(
    path: str | os.PathLike[str], encoder_model: str | os.PathLike[str] | None, device: str
) -> tuple[Model, VerifiedTensors]:
    validate_device_name(device)
    file = _find_model_file(path)
    with _reading(file):
        stored = _ModelFile(file)
        header, classes = stored.header, stored.header["classes"]
        heads = _LazyParts(file, header["languages"], lambda name: stored.head(name, len(classes)))
        lexicons = _LazyParts(file, header["lexicons"], stored.lexicon)
        usual, seen = stored.array(f"{DETECTOR}/usual", "f4"), stored.array("seen", "u8")
        head = stored.head(DETECTOR, len(heads))
        detector = Detector(list(heads), head, usual, header["detection_rule"], header["targets"], stored.read_cues())
        cascade = None
        require("encoder" in header or not encoder_model, f"The model in {path} has no encoder, so name none for it.")
        if "encoder" in header:
            encoder = Encoder(header["encoder"], os.fspath(encoder_model) if encoder_model else None, device)
            cascade = Cascade(encoder, _LazyParts(file, header["thresholds"], stored.encoder_head))
        about, multilabel = dict(header["about"]), header["multilabel"]
        boilerplate, summary = stored.boilerplate(), stored.summary()
        model = Model(classes, heads, detector, about, multilabel, lexicons, seen, cascade, boilerplate, summary)
        model = replace(model, content=stored.read_content_model())
    return model, stored.tensors


class _LazyParts[T](Mapping[str, T]):
    """Each language's part of a file, which is read when it is first used."""

    def __init__(self, file: Path, languages: Iterable[str], read: Callable[[str], T]) -> None:
        self._file, self._read = file, read
        self._parts: dict[str, T | None] = dict.fromkeys(languages)

    def __getitem__(self, language: str) -> T:
        part = self._parts[language]
        if part is None:
            with _reading(self._file):
                part = self._parts[language] = self._read(language)
        return part

    def __contains__(self, language: object) -> bool:
        return language in self._parts

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # Another machine has no such file, so the tables are pickled.


class _ModelFile:
    """Reads a model's parts from its file. The kernels check no index, so shapes are checked on reading."""

    def __init__(self, file: Path) -> None:
        tensor_file = TensorFile(file)
        self.header = read_header(tensor_file)
        self.tensors = VerifiedTensors(tensor_file)
        self._names = tensor_file.names | self.header["shared"].keys()
        self._tables: dict[str, AnyTable] = {}

    def head(self, name: str, scores: int) -> Head:
        phi = self._featuriser(name)
        offsets = self.array(f"{name}/offsets", "f4") if f"{name}/offsets" in self._names else None
        doubt = Doubt._make(self.array(f"{name}/doubt", "f8").tolist()) if self.header["format"] > 1 else Doubt()
        if doubt.scale <= 0 or doubt.padding < 0 or not 0 <= doubt.misled <= 1:
            raise ValueError(f"{name}/doubt is out of range")
        table, bias = self._table(name, (phi.size, scores)), self.array(f"{name}/bias", "f4")
        head = Head(phi, table, bias, offsets, doubt, self._read_scope(f"{name}/scope"))
        if len(head.bias) != scores:
            raise ValueError(f"{name} gives {len(head.bias)} scores, not {scores}")
        return head

    def read_cues(self) -> LanguageCues | None:
        if not self.header["detection_cues"]:
            return None
        return LanguageCues(
            self.array(f"{DETECTOR}/feature_masks", "u8"),
            self.array(f"{DETECTOR}/language_masks", "u8"),
            self.array(f"{DETECTOR}/alphabets", "u1", dimensions=2),
        )

    def encoder_head(self, name: str) -> EncoderHead:
        words = self.head(f"{name}/{_ENCODED}", len(self.header["classes"]))
        table = self.array(f"{name}/{_ENCODED}/vectors", "f4", dimensions=2)
        subject, scope = self.array(f"{name}/{_ENCODED}/subject", "f4"), f"{name}/{_ENCODED}/vector_scope"
        return EncoderHead(table, words, subject, self.header["thresholds"][name], self._read_scope(scope))

    def _has_group(self, prefix: str) -> bool:
        return any(name.startswith(f"{prefix}/") for name in self._names)

    def _read_scope(self, name: str) -> Scope | None:
        if not self._has_group(name):
            return None
        bias, margin, threshold, mean = self.array(f"{name}/constants", "f8").tolist()
        if not (0 <= margin <= MAX_MARGIN and 0 <= threshold <= MAX_THRESHOLD and 0 <= mean <= 1):
            raise ValueError(f"{name}/constants is out of range")
        return Scope(self.array(f"{name}/weights", "f2").astype(np.float32), bias, margin, threshold, mean)

    def lexicon(self, name: str) -> Lexicon:
        into, vectors = self.header["lexicons"][name], None
        words, meanings = self._words(f"{name}/words"), self._words(f"{name}/meanings")
        if f"{name}/{_SIDES[0]}/vectors" in self._names:
            target, labelled = (
                Vectors(self._words(f"{name}/{side}/words"), self.array(f"{name}/{side}/vectors", "f2", dimensions=2))
                for side in _SIDES
            )
            vectors = target, labelled
        return Lexicon(self._folding(name), words, meanings, into, vectors)

    def boilerplate(self) -> Boilerplate | None:
        if not self.header["own_words"]:
            return None
        if f"{_BOILERPLATE}/keys" not in self._names and self.header["format"] <= 2:
            return Boilerplate.create_empty(self._folding(DETECTOR))
        if self.header["format"] == 2:
            median_length = _FORMAT_2_WORD_LENGTH * self.array(f"{_BOILERPLATE}/usual_words", "f8").item()
        else:
            median_length = self.array(f"{_BOILERPLATE}/median_length", "f8").item()
        return Boilerplate(self._folding(_BOILERPLATE), self.array(f"{_BOILERPLATE}/keys", "u8"), median_length)

    def read_content_model(self) -> ContentModel | None:
        if not self._has_group(_CONTENT):
            return None
        idf, weights = (self.array(f"{_CONTENT}/{part}", "f2").astype(np.float32) for part in ("idf", "weights"))
        if idf.min(initial=1) <= 0:
            raise ValueError(f"{_CONTENT}/idf is not positive")
        keys = self.array(f"{_CONTENT}/keys", "u8")
        return ContentModel(Featuriser(self._folding(_CONTENT), CONTENT_NGRAM, keys, idf), weights)

    def summary(self) -> Summary | None:
        if "summary" not in self.header:
            return None
        profiles = {}
        for name, entry in self.header["summary"]["languages"].items():
            words, classes = self.array(f"{name}/summary/words", "u8"), self.array(f"{name}/summary/classes", "f4")
            sizes = entry["words"], len(self.header["classes"])
            if name not in self.header["languages"] or (len(words), len(classes)) != sizes:
                raise ValueError(f"the summary of {name} does not fit the model")
            profiles[name] = Profile(entry["documents"], words, entry["unknown_words"], entry["confidence"], classes)
        return Summary(profiles, self.header["summary"]["foreign"])

    def _featuriser(self, name: str) -> Phi:
        entry, keys = self.header["features"][name], self.array(f"{name}/keys", "u8")
        idf = self.array(f"{name}/idf", "f4")
        if idf.min(initial=1) < 1 / MAX_MAGNITUDE:  # A feature vector of zeros cannot be normalised.
            raise ValueError(f"{name}/idf is not positive")
        inner = Featuriser(self._folding(name), entry["ngram"], keys, idf)
        match entry["kind"]:
            case "plain":
                return inner
            case "stems":
                return Stemmed(inner, Stemming(entry["stemmer"], entry["stop_words"]), {})
            case "sentencepiece":
                return Segmented(inner, Segmenting(self.array(f"{name}/pieces", "u1")))
            case "means":
                return Averaged(inner)
        raise ValueError(f"there are no features of the kind {entry['kind']!r}")

    def _folding(self, name: str) -> Folding:
        return self.array(f"{name}/folding" if self.header["format"] > 1 else "folding", "u4")

    def _words(self, name: str) -> list[str]:
        return self.array(name, "u1").tobytes().decode().split("\n")[:-1]

    def _table(self, name: str, shape: tuple[int, int]) -> AnyTable:
        """Heads that share a table in the file share it in memory."""
        part = next((part for part in ("sparse/weights", "weights") if f"{name}/{part}" in self._names), "table")
        stored = self.header["shared"].get(f"{name}/{part}", f"{name}/{part}")
        if stored not in self._tables:
            kind = "f2" if self.tensors[stored].dtype == "f2" else "f4"
            weights = self.array(stored, kind, 2 if part == "table" else 1).astype(np.float32, copy=False)
            if part == "sparse/weights":
                self._tables[stored] = self._sparse(name, weights)
            else:
                self._tables[stored] = weights if part == "table" else self._unpacked(name, weights, shape)
        return self._tables[stored]

    def _unpacked(self, name: str, weights: NDArray[np.float32], shape: tuple[int, int]) -> NDArray[np.float32]:
        present = np.unpackbits(self.array(f"{name}/present", "u1"))[: math.prod(shape)].reshape(shape).view(bool)
        table = np.zeros(shape, np.float32)
        table[present] = weights.reshape(np.count_nonzero(present))
        return table

    def _sparse(self, name: str, weights: NDArray[np.float32]) -> SparseTable:
        starts, columns = self.array(f"{name}/sparse/starts", "i4"), self.array(f"{name}/sparse/columns", "u2")
        left, right = (self.array(f"{name}/sparse/{part}", "f4", dimensions=2) for part in ("left", "right"))
        table = SparseTable(starts, columns.astype(np.int32), weights, left, right)
        table.check()
        return table

    def array(self, name: str, dtype: str, dimensions: int = 1) -> NDArray[Any]:
        array = self.tensors[self.header["shared"].get(name, name)]
        if array.dtype != dtype or array.ndim != dimensions or not _has_valid_values(array):
            raise ValueError(f"{name} has the wrong type, shape or values")
        return array


def _has_valid_values(array: NDArray[Any]) -> bool:
    if array.dtype == np.float16:  # Its finite values are all small enough, and its reductions are slow.
        return bool(np.isfinite(array).all())
    return array.dtype.kind != "f" or is_bounded(array)


@contextmanager
def _reading(file: Path) -> Iterator[None]:
    try:
        yield
    except ClxError:
        raise
    except (SafetensorError, AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise ClxError(f"{file} is cut short, damaged or not a clx model ({error}).") from error
