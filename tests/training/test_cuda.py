import numpy as np
import pytest
import torch
from common import check_products, uneven_matrix
from invented import documents

import clx
from clx.encoder.encoder import Encoder
from clx.encoder.remembering import identify
from clx.encoder.settings import EncoderSettings
from clx.sparse.products import GpuProducts, TorchProduct
from clx.training import solver
from clx.training.config import CONF

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
CUDA = torch.device("cuda")
METHODS = sorted(path.stem for path in (CONF / "method").glob("*.yaml"))


@pytest.fixture(scope="module")
def texts(sample):
    return [row["text"] for row in (*sample.test, *sample.tickets[::4])]


@pytest.mark.parametrize("width", [1, 4, 6, 16, 40, 128, 150])
@pytest.mark.parametrize("kernel", ["triton", "cusparse"])
def test_products_equal_dense_algebra(kernel, width):
    kind = pytest.importorskip("clx.sparse.gpu").TritonProduct if kernel == "triton" else TorchProduct
    check_products(GpuProducts(uneven_matrix(), CUDA, kind), width, CUDA)


@pytest.mark.parametrize(
    "settings",
    [
        *([f"method={name}"] for name in METHODS),
        ["optimizer=adagrad", "optimizer.steps=100"],
        ["optimizer=proximal_adagrad", "optimizer.steps=100"],
        ["method.tied=false", "method.dimensions=8", "method.keep_best_every=10"],
        ["method.separate_from=2", "method.sparse_from=2"],
        ["data.labels=label"],
        ["data.labels=label", "method=lri"],
    ],
    ids=" ".join,
)
def test_training_gives_the_model_that_a_cpu_gives(train, texts, settings):
    cpu, cuda = (train(*settings, f"device={name}", output=name) for name in ("cpu", "cuda"))
    assert cuda.metrics["device"] == "cuda:0"
    np.testing.assert_allclose(cuda.model.predict_proba(texts), cpu.model.predict_proba(texts), atol=0.03)


def test_an_encoder_gives_the_vectors_that_a_cpu_gives(encoder):
    identity, some = identify(EncoderSettings(str(encoder), None, 128, None, 0)), documents(50, 0).texts
    cpu, cuda = (Encoder(identity, device=name).encode(some, 1) for name in ("cpu", "cuda"))
    assert (cpu * cuda).sum(1).min() > 0.999


@pytest.mark.parametrize(("device", "expected"), [("cpu", "cpu"), ("auto", "cuda:0"), ("cuda", "cuda:0")])
def test_a_loaded_encoder_runs_on_the_requested_device(train, encoder, tmp_path, device, expected):
    train(f"encoder={encoder}", "data.languages=[de]")
    model = clx.load(tmp_path / "model", device=device)
    assert model.classify(["Die Rechnung ist falsch"], encoder="always").answered_by == ["encoder"]
    assert str(model.cascade.encoder.network._model.device) == expected


def test_a_sweep_takes_the_gpu(command, tmp_path):
    assert command("train", "-m", "seed=0,1", "data.languages=[de]", "output=models").status == 0
    assert '"device": "cuda:0"' in (tmp_path / "models/1/metrics.json").read_text()


def test_pairs_that_do_not_fit_are_refused(command, monkeypatch):
    monkeypatch.setattr(solver, "_GPU_BYTES", 10**9)
    assert "Use device=cpu" in command("train", "device=cuda").status
