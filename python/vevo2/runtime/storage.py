"""The types that weights are stored in, and each stage's default."""

from collections.abc import Mapping

from vevo2.errors import InputError

STORAGE_TYPES = ("f32", "f16", "bf16", "q8_0", "q8_h", "q4_0")  # the finest first
DEFAULT_STORAGE = {"ar": "q8_h", "whisper": "f16", "flow": "q8_h", "vocoder": "f16"}

Storage = str | Mapping[str, str] | None


def storage_by_stage(storage: Storage) -> dict[str, str]:
    """Only the stages that it names."""
    if not isinstance(storage, str | Mapping | None):
        raise InputError(f"storage must be a type's name or a mapping by stage, not {storage!r}")
    chosen = dict.fromkeys(DEFAULT_STORAGE, storage) if isinstance(storage, str) else storage or {}
    for stage, name in chosen.items():
        if stage not in DEFAULT_STORAGE:
            raise InputError(f"unknown stage {stage!r}: choose from {', '.join(DEFAULT_STORAGE)}")
        if name not in STORAGE_TYPES:
            raise InputError(f"unknown storage {name!r}: choose from {', '.join(STORAGE_TYPES)}")
    return dict(chosen)
