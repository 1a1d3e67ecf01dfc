"""A stage's table of tensors: what the engine gets, made from which of the checkpoint's."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vevo2 import _engine
from vevo2.checkpoint.config import Config

# Raise it when an entry's `arrange` changes, so that the cache is rebuilt. Exported files hold
# these tables too, and those of every earlier release must go on opening.
TABLE_VERSION = 1
BLOCK, ROTATED_BLOCK = 32, 128  # values that share a scale in a quantized row; in one of q8_h
Shape = tuple[int, ...]
Arrange = Callable[..., NDArray[Any]]


def stack(*parts: NDArray[Any]) -> NDArray[Any]:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


@dataclass(frozen=True)
class Entry:
    name: str
    rows: int
    columns: int
    sources: dict[str, Shape]  # in the order that `arrange` takes them
    floor: str  # the lowest precision that it may take
    linear: bool = False  # only ever the matrix of a linear layer
    arrange: Arrange = stack
    for_q8_h: str = "q8_h"  # a finer type, for a small matrix whose rounding counts for much

    def stored_as(self, storage: str) -> str:
        if "f32" in (storage, self.floor):
            return "f32"
        if self.floor == "f16" or (storage.startswith("q") and self.columns % BLOCK):
            return "f16"
        if storage == "q8_h":
            return self.for_q8_h if self.linear and self.columns % ROTATED_BLOCK == 0 else "q8_0"
        return "q8_0" if (storage, self.floor) == ("q4_0", "q8_0") else storage

    def stored_bytes(self, storage: str) -> int:
        return _engine.storage_bytes(self.stored_as(storage), self.rows, self.columns)


Entries = Iterator[Entry]


def vector(name: str, source: str, size: int) -> Entry:
    return Entry(name, 1, size, {source: (size,)}, "f32")


def layer_norm(name: str, source: str, size: int) -> Entries:
    for part in "weight", "bias":
        yield vector(f"{name}.{part}", f"{source}.{part}", size)


def merged(
    name: str, outputs: dict[str, int], inputs: int, floor: str, bias: bool = True
) -> Entries:
    """One linear layer from several that read the same input."""
    rows = sum(outputs.values())
    weights: dict[str, Shape] = {f"{source}.weight": (n, inputs) for source, n in outputs.items()}
    yield Entry(f"{name}.weight", rows, inputs, weights, floor, linear=True)
    if bias:
        biases: dict[str, Shape] = {f"{source}.bias": (n,) for source, n in outputs.items()}
        yield Entry(f"{name}.bias", 1, rows, biases, "f32")


def linear(
    name: str, source: str, outputs: int, inputs: int, floor: str, bias: bool = True
) -> Entries:
    return merged(name, {source: outputs}, inputs, floor, bias)


def mlp(name: str, sources: Sequence[str], sizes: Sequence[int], floor: str) -> Entries:
    inputs, inner, outputs = sizes
    yield from linear(f"{name}.up", sources[0], inner, inputs, floor)
    yield from linear(f"{name}.down", sources[1], outputs, inner, floor)


def convolution(name: str, source: str, shape: Shape, floor: str) -> Entries:
    outputs, inputs, taps = shape
    weight = {f"{source}.weight": shape}
    yield Entry(
        f"{name}.weight", outputs, taps * inputs, weight, floor, True, lambda w: w.swapaxes(1, 2)
    )
    yield vector(f"{name}.bias", f"{source}.bias", outputs)


def llama_layer(
    name: str, source: str, width: int, inner: int, queries: int, keys: int, bias: bool
) -> Entries:
    """The products that Qwen2 and the flow model share. `queries` and `keys` are widths."""
    attention = f"{source}.self_attn"
    qkv = {f"{attention}.{p}_proj": n for p, n in (("q", queries), ("k", keys), ("v", keys))}
    yield from merged(f"{name}.qkv", qkv, width, "q4_0", bias)
    yield from linear(f"{name}.out", f"{attention}.o_proj", width, queries, "q4_0", bias=False)
    gated: dict[str, Shape] = {
        f"{source}.mlp.{part}_proj.weight": (inner, width) for part in ("gate", "up")
    }
    # Our kernels need the gate's rows to end on a block.
    yield Entry(f"{name}.mlp.up.weight", 2 * inner, width, gated, "q4_0", inner % BLOCK == 0)
    yield from linear(f"{name}.mlp.down", f"{source}.mlp.down_proj", width, inner, "q4_0", False)


def finer_than_q8_h(entries: Entries, types: Mapping[str, str]) -> Entries:
    """`types` is by the name of a layer within its block."""
    for entry in entries:
        yield replace(entry, for_q8_h=types.get(entry.name.split(".")[-2], entry.for_q8_h))


@dataclass(frozen=True)
class ConvNext:
    width: int
    inner: int
    layers: int

    @classmethod
    def read(cls, config: Config, prefix: str = "") -> "ConvNext":
        sizes = config.size(f"{prefix}dim"), config.size(f"{prefix}intermediate_dim")
        return cls(*sizes, config.layers(f"{prefix}num_layers"))

    def entries(self, source: str, inputs: int, floor: str) -> Entries:
        width, taps = self.width, 7
        yield from convolution("stack.embed", f"{source}.embed", (width, inputs, taps), "f16")
        yield from layer_norm("stack.norm", f"{source}.norm", width)
        for i in range(self.layers):
            name, block = f"stack.layers.{i}", f"{source}.convnext.{i}"
            depthwise: dict[str, Shape] = {f"{block}.dwconv.weight": (width, 1, taps)}
            yield Entry(
                f"{name}.depthwise.weight", taps, width, depthwise, "f32", arrange=np.transpose
            )
            yield vector(f"{name}.depthwise.bias", f"{block}.dwconv.bias", width)
            yield from layer_norm(f"{name}.norm", f"{block}.norm", width)
            pointwise = f"{block}.pwconv1", f"{block}.pwconv2"
            yield from mlp(f"{name}.mlp", pointwise, (width, self.inner, width), floor)
            yield vector(f"{name}.gamma", f"{block}.gamma", width)
        yield from layer_norm("stack.final_norm", f"{source}.final_layer_norm", width)
