"""Refusing a size that will not fit, before the memory is asked for."""

from pathlib import Path

import psutil
import torch

from clx.errors import require

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_PROCESS_LIMITS = {"RLIMIT_AS": ("vms", "ulimit -v"), "RLIMIT_DATA": ("data", "ulimit -d")}  # with what counts to each


def require_room(size: float, device: torch.device, what: str) -> None:
    """`what` needs `size` bytes on `device`. It should name the setting to lower."""
    room, holder = (torch.cuda.mem_get_info(device)[1], f"{device} has") if device.type == "cuda" else min(_limits())
    require(size <= room, f"{what} needs {size / 1e9:,.1f} GB, and {holder} {room / 1e9:,.1f} GB.")


def _limits() -> list[tuple[int, str]]:
    """The bytes that the machine, a container and `ulimit` each allow, with the words for that in a message."""
    limits = [(psutil.virtual_memory().total, "cpu has")]
    texts = [path.read_text("ascii").strip() for path in _CONTAINER_LIMITS if path.exists()]
    limits += [(int(text), "this container has") for text in texts if text.isdigit()]
    process = psutil.Process()
    for name, (used, command) in _PROCESS_LIMITS.items():
        if hasattr(psutil, name) and (most := process.rlimit(getattr(psutil, name))[0]) != psutil.RLIM_INFINITY:
            limits.append((max(most - getattr(process.memory_info(), used), 0), f"`{command}` leaves"))
    return limits
