"""Finding a device that this build of PyTorch can use."""

import re
import warnings

import torch

from clx.device_names import validate_device_name
from clx.errors import ClxError, require


def find_device(name: str, wanted: int = 1) -> torch.device:
    """The device that `name` stands for, or the first of `wanted` such."""
    validate_device_name(name)
    if name == "cpu" or (name == "auto" and not usable_gpus()):
        return torch.device("cpu")
    cause = "PyTorch finds no CUDA GPU" if torch.version.cuda else f"PyTorch {torch.__version__} has no CUDA support"
    require(torch.cuda.is_available(), f"device={name}, but {cause}. Use device=cpu.")
    index, count = int(name.partition(":")[2] or 0), torch.cuda.device_count()
    require(index < count, f"device={name}, but the GPUs here are numbered 0 to {count - 1}.")
    require(wanted == 1 or ":" not in name, f"device={name} is one GPU. Choose several with CUDA_VISIBLE_DEVICES.")
    require(wanted <= count, f"trainer.devices={wanted}, but the number of GPUs here is {count}.")
    usable = usable_gpus()
    if ":" not in name and wanted == 1 and usable:
        index = usable[0]
    for number in range(index, index + wanted):
        if number not in usable:
            raise ClxError(f"{_no_kernels(number)} Use device=cpu, or hide it with CUDA_VISIBLE_DEVICES.")
    return torch.device("cuda", index)


def device_notes(name: str, device: torch.device) -> list[str]:
    """Why `device=auto` took the CPU, if there is a GPU."""
    passed_over = name == "auto" and device.type == "cpu" and torch.cuda.is_available()
    return [f"Trained on the CPU. {_no_kernels(0)}"] if passed_over else []


def usable_gpus() -> list[int]:
    """Those that this build of PyTorch has kernels for. It finds the others too, and fails at their first operation."""
    if not torch.cuda.is_available():
        return []
    with warnings.catch_warnings(action="ignore"):  # Starting CUDA warns of them at length.
        builds = re.findall(r"(sm|compute)_(\d+)(\d)(\w?)", " ".join(torch.cuda.get_arch_list()))
        capabilities = map(torch.cuda.get_device_capability, range(torch.cuda.device_count()))
        return [
            index
            for index, capability in enumerate(capabilities)
            if not builds or any(_runs_on(capability, *build) for build in builds)  # ROCm names its builds otherwise.
        ]


def _runs_on(capability: tuple[int, int], kind: str, major: str, minor: str, suffix: str) -> bool:
    """Machine code (sm_80) runs on later GPUs of its generation, PTX (compute_80) on all later ones, sm_90a on one."""
    built_for = int(major), int(minor)
    if suffix == "a":
        return capability == built_for
    return capability >= built_for and (capability[0] == built_for[0] or (kind == "compute" and not suffix))


def _no_kernels(index: int) -> str:
    major, minor = torch.cuda.get_device_capability(index)
    return f"PyTorch {torch.__version__} has no kernels for GPU {index}, whose compute capability is {major}.{minor}."


def precision(device: torch.device) -> torch.dtype:
    """What an encoder computes in: bfloat16 where the hardware multiplies it, which is several times as fast."""
    if device.type == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        native = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if native else torch.float32
