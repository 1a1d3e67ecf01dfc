"""Train the Qwen2 model that turns text into content-style tokens."""

import random
import time

import torch
from safetensors.torch import load_file
from torch import Tensor

from config import LANGUAGE_MODEL
from networks import LanguageModel
from prompts import Prompts
from speech import read_text
from training import CUDA, DEVICE, Losses, Optimiser, autocast, fit, replayed, resume, save, setup

BATCH_TOKENS = 24_576
LENGTHS = (192, 288, 384, 512, 768)
# The repetition penalty scales logits, so it distorts little if the likely ones stay small.
LOG_NORMALISER = 3.0


def token_losses(
    states: Tensor, table: Tensor, ids: Tensor, answer: Tensor
) -> tuple[Tensor, Tensor]:
    logits = (states @ table.T).float()
    normaliser = logits.logsumexp(-1)
    surprise = normaliser - logits.gather(-1, ids[:, None])[:, 0]
    weights = answer / answer.sum()
    return (surprise * weights).sum(), ((normaliser - LOG_NORMALISER).square() * weights).sum()


def main() -> None:
    parser = setup(__doc__)
    parser.add_argument("--resume", type=float, metavar="RATE", help="go on from saved weights")
    args = parser.parse_args()
    deadline = time.time() + args.seconds
    tokens = load_file(args.work / "tokens.safetensors", str(DEVICE))
    prompts = Prompts(read_text(args.inputs)[0], tokens)
    utterances = torch.arange(len(tokens["frames"]), device=DEVICE)
    held_out = utterances % 256 == 0

    examples = prompts.draw(utterances[~held_out], 6_000_000 // args.shrink**2)
    sizes = examples[..., 1].sum(1) - 1
    buckets = {
        n: examples[(sizes > m) & (sizes <= n)]
        for m, n in zip((0, *LENGTHS), LENGTHS, strict=False)
    }
    validation = prompts.draw(utterances[held_out], max(2, 1024 // args.shrink))

    model = LanguageModel(LANGUAGE_MODEL).to(DEVICE)
    path = args.work / "language_model.safetensors"
    optimiser = Optimiser(model, lr=2e-3 * resume(model, path, args.resume), decay=0.1)
    if CUDA:
        for layer in model.layers:
            layer.compile(dynamic=False)
    head = torch.compile(token_losses, dynamic=False, disable=not CUDA)

    def losses(batch: Tensor, length: int) -> tuple[Tensor, Tensor]:
        ids, answer = prompts.spell(batch, length + 1)
        with autocast():
            states, table = model(ids[:, :-1]).flatten(0, 1), model.embed_tokens.weight
            return head(states, table, ids[:, 1:].flatten(), answer[:, 1:].flatten())

    @replayed
    def step(length: int) -> Losses:
        bucket, count = buckets[length], max(1, BATCH_TOKENS // length // args.shrink)
        surprise, drift = losses(
            bucket[torch.randint(len(bucket), (count,), device=DEVICE)], length
        )
        optimiser.step(surprise + 2e-3 * drift)
        return {"surprise": surprise, "drift": drift}

    @torch.no_grad()
    @torch.compiler.set_stance("force_eager")
    def checkpoint() -> None:
        print(f"  held out {losses(validation, 512)[0].item():.4f}", flush=True)
        save(model.state_dict(), path)

    weights = [len(bucket) * n for n, bucket in buckets.items()]
    fit(lambda _: step(random.choices(LENGTHS, weights)[0]), [optimiser], deadline, checkpoint)


if __name__ == "__main__":
    main()
