"""What all stages share: weights that load on first use."""

from abc import ABC, abstractmethod
from pathlib import Path

from vevo2 import _engine
from vevo2.checkpoint.sources import Source
from vevo2.checkpoint.table import Entries
from vevo2.checkpoint.upload import load_weights
from vevo2.device import Device
from vevo2.job import Job
from vevo2.lazy import lazy


class Stage(ABC):
    name: str
    weights_file: str
    precise = False  # take the kernels that round most finely, not the fastest

    def __init__(self, source: Source, device: Device, storage: str) -> None:
        self.source = source
        self.device = device
        self.storage = storage

    @abstractmethod
    def entries(self) -> Entries: ...

    def files(self) -> list[Path]:
        """All that the engine's tensors are made from, the weights first."""
        return [self.source.file(self.weights_file)]

    @lazy
    def weights(self) -> _engine.Weights:
        entries = list(self.entries())
        return load_weights(
            self.device, self.name, self.files(), entries, self.storage, self.precise
        )

    @property
    def weights_uploaded(self) -> bool:
        return "weights" in vars(self)

    def load(self, job: Job) -> None:
        """Loads now, so that the time counts as loading and not as the stage's own."""
        if not self.weights_uploaded:
            job.tell("download", 0)
            self.files()
            with job.stage("load"):
                _ = self.weights
