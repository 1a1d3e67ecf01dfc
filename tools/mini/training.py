"""Shared training machinery: the optimiser, CUDA-graph replay and a wall-clock schedule."""

import argparse
import itertools
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
CUDA = DEVICE.type == "cuda"
Losses = dict[str, Tensor]


def setup(description: str | None) -> argparse.ArgumentParser:
    """Set PyTorch up for speed and return the arguments that every stage takes."""
    torch.set_float32_matmul_precision("high")
    torch.backends.cuda.enable_cudnn_sdp(False)
    torch._dynamo.config.recompile_limit = 64
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("inputs", type=Path, help="folder made by the prepare_* scripts")
    parser.add_argument("work", type=Path, help="folder for tokens and weights")
    parser.add_argument("--seconds", type=float, required=True, help="wall-clock time to spend")
    parser.add_argument("--shrink", type=int, default=1, help="divide batch sizes, for a dry run")
    return parser


def autocast() -> torch.autocast:
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=CUDA, cache_enabled=False)


def save(tensors: dict[str, Tensor], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    save_file(
        {n: t.detach().to("cpu", copy=True).contiguous() for n, t in tensors.items()}, partial
    )
    partial.replace(path)


def resume(model: nn.Module, path: Path, rate: float | None) -> float:
    """Load saved weights if `--resume RATE` was given; return the factor on the learning rate."""
    if rate is None:
        return 1.0
    model.load_state_dict(load_file(path))
    return rate


def random_crops(rows: int, length: int, count: int, size: int) -> tuple[Tensor, Tensor]:
    """Return an index that takes `count` runs of `size` from a [rows, length, ...] tensor."""
    row = torch.randint(rows, (count, 1), device=DEVICE)
    start = torch.randint(length - size + 1, (count, 1), device=DEVICE)
    return row, start + torch.arange(size, device=DEVICE)


def stack_trimmed(rows: Sequence[Tensor]) -> Tensor:
    shortest = min(len(row) for row in rows)
    return torch.stack([row[:shortest] for row in rows])


def orthogonalise(x: Tensor) -> Tensor:
    """Push the singular values of a batch of matrices towards one (Newton-Schulz)."""
    if x.shape[1] > x.shape[2]:
        return orthogonalise(x.mT).mT
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).bfloat16()
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Optimiser:
    """Muon for the matrices and Adam for the rest, on one flat buffer so that a step is short."""

    def __init__(self, model: nn.Module, lr: float, decay: float, momentum: float = 0.95) -> None:
        tables = {id(m.weight) for m in model.modules() if isinstance(m, nn.Embedding)}

        def matrix_shape(p: Tensor) -> tuple[int, ...]:
            shape = (len(p), p.numel() // len(p))
            return shape if min(shape) >= 32 and id(p) not in tables else ()

        trained = [p for p in model.parameters() if p.requires_grad]
        self.params = sorted(trained, key=lambda p: (matrix_shape(p), p.numel() % 8 == 0))[::-1]
        self.flat = torch.cat([p.detach().flatten() for p in self.params])
        for p, view in zip(
            self.params, self.flat.split([p.numel() for p in self.params]), strict=False
        ):
            p.data = view.view_as(p)
        shapes = [shape for shape in map(matrix_shape, self.params) if shape]
        self.groups = [(len(list(same)), *shape) for shape, same in itertools.groupby(shapes)]
        self.split = sum(map(math.prod, self.groups))
        self.mean = torch.zeros_like(self.flat)
        self.square = torch.zeros_like(self.flat[self.split :])
        self.count, self.rate = torch.zeros((), device=DEVICE), torch.zeros((), device=DEVICE)
        self.lr, self.decay, self.momentum = lr, decay, momentum

    def step(self, loss: Tensor, retain_graph: bool = False) -> None:
        grads = torch.autograd.grad(loss, self.params, retain_graph=retain_graph)
        grad = torch.cat([g.flatten() for g in grads]).nan_to_num_(0, 0, 0)
        grad /= grad.norm().clamp(min=1)
        self.count += 1
        self.mean.lerp_(grad, 1 - self.momentum)
        update = grad.lerp(self.mean, self.momentum)
        matrices, rest = update[: self.split], update[self.split :]
        for part, shape in zip(
            matrices.split([math.prod(g) for g in self.groups]), self.groups, strict=False
        ):
            part = part.view(shape)
            part.copy_(orthogonalise(part)).mul_(0.2 * math.sqrt(max(shape[1:])))
        matrices.add_(self.flat[: self.split], alpha=self.decay)
        self.square.lerp_(grad[self.split :].square(), 0.01)
        rest /= (self.square / (1 - (self.count * math.log(0.99)).exp())).sqrt() + 1e-10
        self.flat -= update * (self.lr * self.rate * (self.count / 100).clamp(max=1))


def replayed(step: Callable[..., Losses]) -> Callable[..., Losses]:
    """Record `step` as a CUDA graph, once for each value of its (hashable) arguments."""
    graphs: dict[tuple, tuple[torch.cuda.CUDAGraph, Losses]] = {}

    def run(*key: object) -> Losses:
        if key not in graphs:
            stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(3):
                    step(*key)
            with torch.cuda.graph(graph, stream=stream):
                losses = {name: value.detach() for name, value in step(*key).items()}
            graphs[key] = graph, losses
        graph, losses = graphs[key]
        graph.replay()
        return losses

    return run if CUDA else step


def fit(
    step: Callable[[float], Losses],
    optimisers: Sequence[Optimiser],
    deadline: float,
    checkpoint: Callable[[], None],
) -> None:
    """Call `step(progress)` until the deadline, lowering the rate to zero over the last 70%."""
    start = reported = time.time()
    steps, history = 0, {}
    while True:
        progress = (time.time() - start) / max(deadline - start, 1e-3)
        for optimiser in optimisers:
            optimiser.rate.fill_(min(1, max(0, 1 - progress) / 0.7))
        for _ in range(10 if CUDA else 1):
            losses = step(progress)
            steps += 1
        for name, value in losses.items():
            history.setdefault(name, []).append(value.item())
        done = time.time() >= deadline
        if done or time.time() - reported > max(10, (deadline - start) / 20):
            means = " ".join(f"{name} {sum(v) / len(v):.4f}" for name, v in history.items())
            print(f"{time.time() - start:.0f}s step {steps} {means}", flush=True)
            checkpoint()
            reported, history = time.time(), {}
        if done:
            return
