"""An encoder's vectors, their cache, and what clx refuses to load."""

import json
import pickle
import re
import shutil
import stat
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import torch
from invented import documents
from safetensors.torch import load_file

from clx import ClxError
from clx.encoder.cache import FILE_NAME, VectorCache
from clx.encoder.encoder import Encoder
from clx.encoder.remembering import RememberingEncoder, identify
from clx.encoder.settings import EncoderSettings

TEXTS = [text for length in (3, 40, 9, 3, 200) for text in documents(6, length, length=length).texts]


def identity(folder, tokens=128):
    return identify(EncoderSettings(str(folder), None, tokens, None, 0))


@pytest.mark.parametrize("tokens", [128, 8])
def test_vectors_are_those_of_sentence_transformers(encoder, tokens):
    from sentence_transformers import SentenceTransformer

    peer = SentenceTransformer(str(encoder), device="cpu")
    peer.max_seq_length = tokens
    expected = peer.encode(TEXTS, normalize_embeddings=True)
    np.testing.assert_allclose(Encoder(identity(encoder, tokens)).encode(TEXTS, 2), expected, atol=0.01)


def test_a_vector_does_not_depend_on_its_batch(encoder):
    one, texts = Encoder(identity(encoder)), [*TEXTS, "lone \ud800 surrogate"]
    np.testing.assert_allclose(one.encode(texts, 2), [one.encode([text], 1)[0] for text in texts], atol=1e-3)


def test_an_encoder_that_was_pickled_on_a_gpu_works_without_that_gpu(encoder):
    identity = identify(EncoderSettings(str(encoder), None, 128, None, 0))
    moved = pickle.loads(pickle.dumps(Encoder(identity, device="cuda:63")))
    assert np.linalg.norm(moved.encode(["hello"], 1)) == pytest.approx(1, abs=0.01)


def test_a_second_run_encodes_nothing_and_only_the_owner_can_read_the_cache(encoder, tmp_path):
    shown = []

    def run(tokens=128):
        cache = VectorCache(tmp_path / "cache", 10**8)
        return RememberingEncoder(identity(encoder, tokens), cache=cache, show=shown.append).encode(TEXTS, 1)

    np.testing.assert_array_equal(run(), run())
    assert shown == ["Encoding texts: 0 of 24 done"]
    assert not np.allclose(run(tokens=8), run(), atol=0.01)
    file = tmp_path / "cache" / FILE_NAME
    assert [stat.S_IMODE(path.stat().st_mode) for path in (file.parent, file)] == [0o700, 0o600]
    assert TEXTS[0].encode() not in file.read_bytes()


def test_a_full_cache_drops_what_was_used_longest_ago(tmp_path):
    cache, vectors = VectorCache(tmp_path, 300_000), np.ones((50, 384), np.float16)
    for batch in range(20):
        cache.put("encoder", [f"{batch} {row}" for row in range(50)], vectors)
        assert cache.get("encoder", ["0 0"])
        assert (tmp_path / FILE_NAME).stat().st_size <= 300_000
    assert cache.get("encoder", ["0 1", "19 1"]).keys() == {"19 1"}


def test_a_cache_that_cannot_be_used_costs_only_time(encoder, write):
    cache = VectorCache(write("cache", "not a directory"), 10**8)
    vectors = RememberingEncoder(identity(encoder), cache=cache).encode(TEXTS, 1)
    np.testing.assert_allclose(vectors, Encoder(identity(encoder)).encode(TEXTS, 1), atol=1e-3)
    assert cache.faults


def test_only_a_damaged_cache_entry_is_encoded_again(encoder, tmp_path):
    progress = []

    def encode_texts():
        cache = VectorCache(tmp_path, 10**8)
        return RememberingEncoder(identity(encoder), cache=cache, show=progress.append).encode(TEXTS, 1)

    expected = encode_texts()
    path = tmp_path / FILE_NAME
    path.write_bytes(path.read_bytes().replace(expected[7, :8].astype(np.float16).tobytes(), b"\x55" * 16))
    for _ in range(2):
        np.testing.assert_allclose(encode_texts(), expected, atol=1e-3)
    assert progress == ["Encoding texts: 0 of 24 done", "Encoding texts: 0 of 1 done"]


@pytest.mark.parametrize("damage", ["truncated", "header", "schema", "anywhere"])
def test_a_corrupt_cache_gives_no_wrong_vector_and_is_rebuilt(tmp_path, damage):
    rng = np.random.default_rng(0)
    texts = [str(index) for index in range(100)]
    vectors = rng.normal(size=(100, 64)).astype(np.float16)
    cache = VectorCache(tmp_path, 10**8)
    cache.put("encoder", texts, vectors)
    original = (tmp_path / FILE_NAME).read_bytes()
    schema_offset = original.index(b"CREATE TABLE")
    offset_range = {"header": (0, 100), "schema": (schema_offset, schema_offset + 60)}.get(damage, (0, len(original)))
    for offset in rng.integers(*offset_range, size=10):
        tail = b"" if damage == "truncated" else rng.bytes(16) + original[offset + 16 :]
        (tmp_path / FILE_NAME).write_bytes(original[:offset] + tail)
        for _ in range(4):  # Corruption may show only once the page that has it is written.
            hits = cache.get("encoder", texts)
            assert all((vector == vectors[int(text)]).all() for text, vector in hits.items())
            misses = [index for index, text in enumerate(texts) if text not in hits]
            cache.put("encoder", [texts[index] for index in misses], vectors[misses])
        assert (misses, cache.faults) == ([], set())


@pytest.fixture
def copy(encoder, tmp_path):
    return shutil.copytree(encoder, tmp_path / "copy")


@pytest.mark.parametrize("place", ["", "1_Pooling"])
def test_pickled_weights_are_refused(copy, place):
    torch.save(load_file(copy / "model.safetensors"), copy / place / "pytorch_model.bin")
    if not place:
        (copy / "model.safetensors").unlink()
    with pytest.raises(ClxError, match="safetensors format"):
        identity(copy)


@pytest.mark.parametrize("file", ["modules.json", "config.json"])
def test_an_encoders_own_code_is_not_run(copy, tmp_path, file):
    (copy / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()\nclass Custom: ...")
    content = json.loads((copy / file).read_text())
    if file == "modules.json":
        content[1]["type"] = "custom.Custom"
    else:
        content |= {"model_type": "custom", "auto_map": dict.fromkeys(["AutoConfig", "AutoModel"], "custom.Custom")}
    (copy / file).write_text(json.dumps(content))
    with pytest.raises(ClxError, match="runs none of its code"):
        Encoder(identity(copy)).encode(TEXTS, 1)
    assert not (tmp_path / "ran").exists()


def test_kernels_from_the_hub_are_refused(copy):
    content = json.loads((copy / "config.json").read_text())
    (copy / "config.json").write_text(json.dumps(content | {"attn_implementation": "sdpa"}))
    assert identity(copy)
    (copy / "config.json").write_text(json.dumps(content | {"attn_implementation": "someone/kernel"}))
    with pytest.raises(ClxError, match="kernels that would be downloaded"):
        identity(copy)


def test_the_checksum_follows_the_files_that_matter_and_not_the_folder(encoder, copy):
    (copy / "README.md").write_text("notes")
    assert identity(copy).sha256 == identity(encoder).sha256
    (copy / "1_Pooling/config.json").write_text("{}")
    assert identity(copy).sha256 != identity(encoder).sha256


def test_a_chat_template_is_checked_like_the_weights(copy):
    before_template = identity(copy)
    (copy / "chat_template.jinja").write_text("{{ messages[0].content }}")
    with_template = identity(copy)
    (copy / "chat_template.jinja").write_text("query: {{ messages[0].content }}")
    for outdated_identity in (before_template, with_template):
        with pytest.raises(ClxError, match="not the one that the model was trained with"):
            Encoder(outdated_identity).encode(TEXTS, 1)


def test_every_file_that_a_tokenizer_of_transformers_reads_is_downloaded(encoder, monkeypatch):
    import transformers
    from huggingface_hub.utils import filter_repo_objects
    from transformers.utils import CHAT_TEMPLATE_DIR, CHAT_TEMPLATE_FILE

    sources = (path.read_text("utf-8") for path in Path(transformers.__file__).parent.rglob("tokenization_*.py"))
    declarations = " ".join(match for source in sources for match in re.findall(r"VOCAB_FILES_NAMES = {[^}]*", source))
    expected = {*re.findall(r'"([\w.-]+\.\w+)"', declarations), CHAT_TEMPLATE_FILE, f"{CHAT_TEMPLATE_DIR}/query.jinja"}
    assert {"vocab.txt", "bpe.codes"} < expected
    downloaded = set()

    def snapshot_download(name, allow_patterns, ignore_patterns, **_):
        repository = [*expected, "pytorch_model.bin", "custom.py", "onnx/config.json"]
        downloaded.update(
            filter_repo_objects(repository, allow_patterns=allow_patterns, ignore_patterns=ignore_patterns)
        )
        return str(encoder)

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    identity("someone/tiny")
    assert downloaded == expected


@pytest.mark.parametrize("reference", ["link", "module", "adapter_config.json", "sentence_bert_config.json"])
def test_an_encoder_that_reads_files_outside_its_checksum_is_refused(copy, tmp_path, reference):
    if reference == "link":
        (copy / "1_Pooling").symlink_to((copy / "1_Pooling").rename(tmp_path / "pooling"))
    elif reference == "module":
        (copy / "modules.json").write_text((copy / "modules.json").read_text().replace("1_Pooling", "../pooling"))
    else:
        key = "base_model_name_or_path" if reference.startswith("adapter") else "tokenizer_name_or_path"
        (copy / reference).write_text(json.dumps({key: "someone/base"}))
    with pytest.raises(ClxError, match="checksum cannot cover"):
        identity(copy)


def test_only_a_name_that_the_user_gives_is_downloaded(encoder, monkeypatch):
    online = []

    def snapshot_download(name, revision, local_files_only, **_):
        if local_files_only:
            raise FileNotFoundError
        online.append((name, revision))
        return str(encoder)

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot_download)
    recorded = identity("someone/tiny")
    assert (recorded.name, recorded.revision, online) == ("someone/tiny", encoder.name, [("someone/tiny", None)])
    with suppress(ClxError):
        Encoder(recorded).encode(TEXTS, 1)
    assert len(online) == 1
    Encoder(recorded, source="someone/tiny").encode(TEXTS, 1)
    assert online[1:] == [("someone/tiny", encoder.name)]
