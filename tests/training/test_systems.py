"""Machines unlike this one: less memory, another system, a cluster, an old GPU, a read-only folder."""

import os
import subprocess
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from common import check_products, uneven_matrix
from processes import Python

import clx
from clx import atomic
from clx.data.settings import SAMPLE
from clx.devices import find_device
from clx.methods import lrcj
from clx.optim.memory_limits import require_room
from clx.sparse import products
from clx.training import pipeline

CPU = torch.device("cpu")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def test_the_memory_check_needs_nothing_that_windows_lacks(monkeypatch):
    total = psutil.virtual_memory().total
    monkeypatch.delattr(os, "sysconf", raising=False)
    for owner, name in ((psutil, "RLIMIT_AS"), (psutil, "RLIMIT_DATA"), (psutil.Process, "rlimit")):
        monkeypatch.delattr(owner, name, raising=False)
    require_room(1e6, CPU, "A table")
    with pytest.raises(clx.ClxError, match="A table needs"):
        require_room(total + 1, CPU, "A table")


@linux
def test_the_memory_check_keeps_to_ulimit(write):
    script = """
import psutil, resource, torch
from clx.optim.memory_limits import require_room
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 5 * 10**8, resource.RLIM_INFINITY))
require_room(1e8, torch.device("cpu"), "One")
require_room(1e9, torch.device("cpu"), "Two")
"""
    assert "Two needs 1.0 GB, and `ulimit -v` leaves 0.5 GB." in Python(write("limited.py", script)).finish().output


@pytest.mark.parametrize("allocate", [bytearray, torch.empty])
def test_memory_that_is_refused_ends_in_a_message(command, monkeypatch, allocate):
    monkeypatch.setattr(pipeline, "read", lambda *_: allocate(2**58))
    assert command("train").status.startswith("Error: Out of memory.")


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ({"SLURM_NTASKS": "1"}, "need 4 processes, but this job has 1"),
        ({"SLURM_NTASKS": "8", "SLURM_NTASKS_PER_NODE": "4"}, "need 4 processes, but this job has 8"),
        ({"SLURM_NTASKS": "2", "SLURM_NTASKS_PER_NODE": "2"}, "do not fit this job"),
        ({"TORCHELASTIC_RUN_ID": "x", "WORLD_SIZE": "2", "RANK": "0", "LOCAL_RANK": "0"}, "do not fit this job"),
    ],
)
def test_a_cluster_must_start_a_process_for_each_device(command, monkeypatch, tmp_path, job, message):
    slurm = {"SLURM_PROCID": "0", "SLURM_LOCALID": "0", "SLURM_NODEID": "0", "SLURM_NODELIST": "127.0.0.1"}
    for name, value in (slurm | job).items():
        monkeypatch.setenv(name, value)
    assert message in command("train", "device=cpu", "trainer.devices=4", "output=model").status
    assert not (tmp_path / "model").exists()


@pytest.fixture
def gpus(monkeypatch):
    """Pretend to have GPUs of some compute capabilities, and a build of torch for some."""

    def have(builds, *capabilities):
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_arch_list", builds.split)
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)

    return have


@pytest.mark.parametrize(
    ("builds", "capabilities", "device"),
    [
        ("sm_75 sm_80 compute_120", [(6, 1)], "cpu"),
        ("sm_75 sm_80", [(7, 0)], "cpu"),
        ("sm_75 sm_80", [(8, 9)], "cuda:0"),
        ("sm_75 sm_90", [(12, 0)], "cpu"),
        ("sm_75 compute_90", [(12, 0)], "cuda:0"),
        ("sm_100a", [(10, 3)], "cpu"),
        ("sm_75 sm_120", [(6, 1), (12, 0)], "cuda:1"),
        ("gfx90a gfx942", [(9, 0)], "cuda:0"),
    ],
)
def test_auto_takes_only_a_gpu_that_torch_has_kernels_for(gpus, builds, capabilities, device):
    gpus(builds, *capabilities)
    assert str(find_device("auto")) == device


def test_a_gpu_without_kernels_is_explained(gpus, command, sample_folder):
    gpus("sm_75", (6, 1))
    assert (
        "no kernels for GPU 0, whose compute capability is 6.1. Use device=cpu"
        in command("train", "device=cuda").status
    )
    assert "Note: Trained on the CPU. PyTorch" in command("train", "method=majority").out


@pytest.mark.parametrize(
    ("gpu_bytes", "host_bytes", "message"),
    [(10**6, 10**9, None), (10**3, 10**9, "cuda:0 has"), (10**9, 10**6, "cpu has")],
)
def test_each_device_is_checked_for_the_weights_that_it_holds(monkeypatch, gpu_bytes, host_bytes, message):
    """The GPU solves 100 features, in about 0.1 MB. The host holds all 100,000, in 40 MB."""
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (gpu_bytes, gpu_bytes))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=host_bytes))
    task = SimpleNamespace(texts=["text"] * 50, classes=10, device=torch.device("cuda:0"))
    space = SimpleNamespace(task=task, width=100_000)
    solver = SimpleNamespace(optimizer=SimpleNamespace(copies=12))
    with pytest.raises(clx.ClxError, match=message) if message else nullcontext():
        lrcj._check_memory(space, "Advice", 100, 10, solver)


def test_any_failure_of_triton_leaves_the_products_to_torch(monkeypatch):
    def build(*_):
        raise subprocess.CalledProcessError(1, "gcc")

    monkeypatch.setattr(pytest.importorskip("clx.sparse.gpu").TritonProduct, "__call__", build)
    monkeypatch.setattr(products, "_fastest", products._fastest.__wrapped__)
    check_products(products.GpuProducts(uneven_matrix(), CPU), 5, CPU)


@pytest.fixture
def read_only(tmp_path, tmp_path_factory, monkeypatch):
    """Makes the working folder refuse files, which its permissions would not do to root. Gives a writable folder."""

    def probe(dir):
        if Path(dir).absolute().is_relative_to(tmp_path):
            raise PermissionError
        return tempfile.TemporaryFile(dir=dir)

    monkeypatch.setattr(atomic, "TemporaryFile", probe)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path_factory.mktemp("temporary")))
    return tmp_path_factory.mktemp("writable")


def test_training_and_evaluating_need_no_writable_working_folder(command, read_only, tmp_path):
    assert command("train", "method=majority", f"output={read_only}/model").status == 0
    test = f"model={read_only}/model", f"data.test={SAMPLE / 'test.csv'}"
    result = command("evaluate", *test, f"output={read_only}/scores.json")
    assert (result.status, (read_only / "scores.json").exists()) == (0, True)
    assert Path(result.out.rpartition("The report is in ")[2].rstrip(".\n")).is_file()
    assert "name a folder for the model with output=" in command("train").status
    assert list(tmp_path.iterdir()) == []
