"""Distributed training: several processes that share one run's pairs, under Lightning's DDP."""

import os
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from clx.errors import ClxError, require
from clx.ranges import Count, RangeChecked


@dataclass(frozen=True)
class TrainerSettings(RangeChecked):
    """conf/train.yaml describes each field."""

    devices: Count
    num_nodes: Count

    group = "trainer"

    @property
    def ranks(self) -> int:
        return self.devices * self.num_nodes


@dataclass(frozen=True)
class Ranks:
    """Every rank runs the whole job in step with the others, but featurises and multiplies only its shard of pairs."""

    device: torch.device
    settings: TrainerSettings = TrainerSettings(1, 1)
    rank: int = 0
    cluster: Any = None

    @classmethod
    def launch(cls, device: torch.device, settings: TrainerSettings) -> "Ranks":
        """Start this machine's other ranks, unless SLURM or torchrun has, and wait for all to join."""
        if settings.ranks == 1:
            return cls(device)
        from lightning import Fabric

        if settings.num_nodes == 1 and sys.platform == "linux":
            os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        devices, nodes = settings.devices, settings.num_nodes
        wanted = f"trainer.devices={devices} and trainer.num_nodes={nodes}"
        try:
            fabric = Fabric(accelerator=device.type, strategy="ddp", devices=devices, num_nodes=nodes)
            cluster = fabric.strategy.cluster_environment  # type: ignore[attr-defined]
            cluster.validate_settings(num_devices=devices, num_nodes=nodes)
        except (RuntimeError, ValueError) as error:
            raise ClxError(f"{wanted} do not fit this job. {error}") from None
        # The pairs are shared out by the settings. Lightning would go on with the processes that a launcher started.
        require(
            cluster.world_size() == settings.ranks,
            f"{wanted} need {settings.ranks} processes, but this job has {cluster.world_size()}. Start one for each "
            f"device, as with `srun --nodes={nodes} --ntasks-per-node={devices}` or "
            f"`torchrun --nnodes={nodes} --nproc-per-node={devices}`, or change those settings.",
        )
        fabric.launch()
        return cls(fabric.device, settings, fabric.global_rank, cluster)

    @property
    def count(self) -> int:
        return self.settings.ranks

    def shard(self, rows: int) -> slice:
        return slice(rows * self.rank // self.count, rows * (self.rank + 1) // self.count)

    def total(self, part: NDArray[np.float64]) -> NDArray[np.float64]:
        if self.count == 1:
            return part
        summed = torch.tensor(part, device=self.device)
        torch.distributed.all_reduce(summed)
        return summed.cpu().numpy()

    def trainer_options(self) -> dict[str, Any]:
        from lightning.fabric.plugins.environments.lightning import LightningEnvironment
        from lightning.pytorch.strategies import DDPStrategy

        if self.count == 1:  # The plugin keeps it one process, also inside a SLURM or MPI job.
            devices = [self.device.index] if self.device.type == "cuda" else 1
            return {"accelerator": self.device.type, "devices": devices, "plugins": [LightningEnvironment()]}
        return {
            "accelerator": self.device.type,
            "devices": self.settings.devices,
            "num_nodes": self.settings.num_nodes,
            # A buffer may belong to the rank's shard, and Lightning's sampler would pad the shards.
            "strategy": DDPStrategy(cluster_environment=self.cluster, broadcast_buffers=False),
            "use_distributed_sampler": False,
        }
