import numpy as np
import pytest

from clx.prediction import sampling


def sampled(monkeypatch, texts, size):
    monkeypatch.setattr(sampling, "drift_of", lambda _model, sample, _encoder: zip(*sample, strict=True))
    sample = sampling.EvenSample()
    for first in range(0, len(texts), size):
        sample.add(texts[first : first + size], texts[first : first + size])
    kept, _, languages = sample.drift(None, None, "never")
    assert kept == languages
    return kept


@pytest.mark.parametrize("count", [60, 1000, 1001, 64_000])
def test_the_sample_is_even_however_the_stream_is_cut(monkeypatch, count):
    texts = list(map(str, range(count)))
    kept = sampled(monkeypatch, texts, count)
    assert kept == sampled(monkeypatch, texts, 37)
    assert len(set(kept)) == min(count, 1000)
    places = np.array(kept, int)
    for groups in (places * 4 // count, places % 4):
        assert np.bincount(groups) / len(kept) == pytest.approx(0.25, abs=0.02)


def test_the_command_warns_of_unlike_texts_only(command, write, sample, sample_folder):
    usual = [row["text"] for row in sample.test]
    unlike = [f"Сегодня {chr(0x430 + at % 30)}{chr(0x430 + at // 30)} хорошая погода" for at in range(200)]
    cases = [
        (usual, [], False),
        (unlike[:20], [], False),
        (usual[:20] + unlike, [], True),
        (unlike, ["--language=de"], True),
        (usual, ["--language=en"], True),
    ]
    for texts, options, warned in cases:
        said = command("predict", sample_folder, write("in.txt", "\n".join(texts)), *options).err
        assert ("Warning: These texts are unlike" in said) == warned
