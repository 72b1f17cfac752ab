import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from common import check_products, uneven_matrix
from scipy.sparse import random_array

from clx.sparse.matrix import SparseMatrix
from clx.sparse.products import GpuProducts, TorchProduct
from clx.stages.featurise import Differences
from clx.text.featuriser import Features

CPU = torch.device("cpu")


def random_matrix(shape, density, dtype=np.float32):
    return random_array(shape, density=density, format="csr", dtype=dtype, rng=0)


@pytest.mark.parametrize("width", [1, 2, 8, 9, 32, 33, 64, 65, 150])
@pytest.mark.parametrize(("shape", "density"), [((40, 30), 0.2), ((3, 200), 0.02), ((0, 5), 0)])
def test_product_and_gradient_equal_dense_algebra(width, shape, density):
    matrix = random_matrix(shape, density)
    generator = torch.Generator().manual_seed(0)
    table = torch.randn(shape[1], width, generator=generator, requires_grad=True)
    upstream = torch.randn(shape[0], width, generator=generator)
    ours, dense = SparseMatrix(matrix, CPU) @ table, torch.from_numpy(matrix.toarray()) @ table
    torch.testing.assert_close(ours, dense)
    torch.testing.assert_close(torch.autograd.grad(ours, table, upstream), torch.autograd.grad(dense, table, upstream))


def test_threads_give_the_same_bits():
    matrix, table = random_matrix((3000, 1000), 0.3), torch.randn(1000, 6)
    before, products = torch.get_num_threads(), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        products.append(SparseMatrix(matrix, CPU) @ table)
    torch.set_num_threads(before)
    assert torch.equal(*products)
    np.testing.assert_allclose(products[0], matrix @ table.numpy(), atol=1e-4)


def test_the_product_used_on_cuda_also_runs_on_a_cpu():
    check_products(GpuProducts(uneven_matrix(), CPU, TorchProduct), 5, CPU)


def test_the_triton_kernel_in_its_interpreter():
    pytest.importorskip("triton")
    code = (
        "from common import check_products, uneven_matrix\n"
        "from clx.sparse.products import GpuProducts; from clx.sparse.gpu import TritonProduct\n"
        "products = GpuProducts(uneven_matrix(), 'cpu', TritonProduct)\n"
        "for width in 3, 9: check_products(products, width, 'cpu')"
    )  # Triton reads the variable on import, so this needs a process of its own.
    environment = os.environ | {"TRITON_INTERPRET": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", code], env=environment, check=True)


@pytest.mark.parametrize("weights", ["*fp32", "constexpr"])
def test_the_triton_kernel_compiles_for_a_gpu(weights, tmp_path, monkeypatch):
    """The interpreter accepts more than the compiler does."""
    triton = pytest.importorskip("triton")
    from clx.sparse.gpu import _multiply

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    constants = {"width": 6, "lanes": 8, "pieces": 64, "group": 128} | ({} if weights == "*fp32" else {"weights": None})
    kinds = ["*i64", "*i64", "*i32", weights, "*fp32", "*fp32", *["constexpr"] * 4]
    source = triton.compiler.ASTSource(_multiply, dict(zip(_multiply.arg_names, kinds, strict=True)), constants)
    compiled = triton.compile(source, triton.backends.compiler.GPUTarget("cuda", 90, 32), {"enable_fp_fusion": True})
    assert "red.global.gpu.relaxed.add.f32" in compiled.asm["ptx"]  # an atomic sum whose result is not read


@pytest.mark.parametrize("threads", [1, 2, 3])
@pytest.mark.parametrize("width", [1, 4, 6, 16, 17, 40])
def test_squares_and_their_gradient_equal_dense_algebra(width, threads):
    matrix, implied = random_matrix((9000, 100), 0.5, np.float64), random_matrix((100, 100), 0.02, np.float64)
    table = torch.randn(100, width, dtype=torch.float64, requires_grad=True)
    weights = torch.randn(9000, dtype=torch.float64).clamp(min=0)
    whole = torch.from_numpy((matrix + matrix @ implied).toarray())
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    ours = SparseMatrix(matrix, CPU, SparseMatrix(implied, CPU)).squares(table, weights)
    torch.set_num_threads(before)
    dense = weights @ (whole @ table).square().sum(1)
    torch.testing.assert_close(ours, dense)
    torch.testing.assert_close(torch.autograd.grad(3 * ours, table), torch.autograd.grad(3 * dense, table))


@pytest.mark.parametrize("threads", [1, 3])
def test_factored_differences_multiply_out_to_the_plain_ones(sample, threads):
    sources = [row["en"] for row in sample.memory] * 20 + ["banana bananas banana", "我喜欢猫 cat", "", "same text"]
    targets = [row["de"] for row in sample.memory] * 20 + ["ananas " * 300, "猫 ฉันชอบแมว", "Katze", "same text"]
    phi = Features(4, 1).fit(sources + targets)
    plain = (phi.matrix(sources) - phi.matrix(targets))[7:]
    ours = Differences(phi, phi, 0, sources, targets, np.full(len(sources), "en")).take(slice(7, None), threads)
    assert abs(ours.rest + ours.rest @ ours.implied - plain).max() < 2e-6
    np.testing.assert_allclose(ours.column_squares, (plain**2).sum(0), rtol=1e-3, atol=1e-5)
    assert ours.rest.nnz < plain.nnz / 3


def test_a_table_of_the_wrong_height_is_refused():
    with pytest.raises(ValueError, match="30 columns"):
        SparseMatrix(random_matrix((40, 30), 0.2), CPU) @ torch.zeros(29, 2)
