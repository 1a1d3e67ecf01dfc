"""Make the training sets: tokens with mels for the flow model, tokens for the language model."""

import random
import time

import torch
from safetensors.torch import load_file

from config import CONTENT, PROSODY
from networks import Tokenizer
from speech import VOICES, read_text
from takes import Studio
from training import DEVICE, autocast, save, setup, stack_trimmed

SHIFTS = 4  # starting 0-3 frames late gives four different token strings for the same speech
WINDOW, CONTEXT = 4096, 128


def in_windows(frames: torch.Tensor) -> torch.Tensor:
    """Cut a stream, at each shift, into overlapping windows of one size."""
    padded = torch.nn.functional.pad(
        frames, (0, 0, CONTEXT, CONTEXT + SHIFTS + -len(frames) % WINDOW)
    )
    return torch.cat([padded[s:].unfold(0, WINDOW + 2 * CONTEXT, WINDOW).mT for s in range(SHIFTS)])


def tokenize(model: Tokenizer, rate: int, *streams: torch.Tensor) -> torch.Tensor:
    """Return [SHIFTS, tokens] codes."""
    with autocast():
        codes = model(*map(in_windows, streams))[1].argmax(-1)
    codes = codes[:, CONTEXT // rate : -CONTEXT // rate].reshape(SHIFTS, -1)
    return codes[:, : len(streams[0]) // rate].short()


@torch.no_grad()
def main() -> None:
    parser = setup(__doc__)
    parser.add_argument("--pairs", type=int, default=140, help="of streams of 256 utterances")
    args = parser.parse_args()
    deadline = time.time() + args.seconds

    studio = Studio(args.inputs, DEVICE)
    stats = load_file(args.work / "whisper_stats.safetensors", str(DEVICE))
    content, prosody = Tokenizer(CONTENT).to(DEVICE), Tokenizer(PROSODY).to(DEVICE)
    content.load_state_dict(load_file(args.work / "content.safetensors"))
    prosody.load_state_dict(load_file(args.work / "prosody.safetensors"))

    def content_codes(chroma: torch.Tensor, whisper: torch.Tensor) -> torch.Tensor:
        whisper = (whisper - stats["mean"]) / stats["std"]
        return tokenize(content, CONTENT["downsample_rate"], chroma, whisper)

    text, size = read_text(args.inputs)[1], 256 // args.shrink
    rows = []
    for _ in range(args.pairs):
        for take, twin, frames in studio.pair(random.sample(text, size)):
            own = content_codes(take.chroma, take.whisper)[0]
            borrowed = content_codes(twin.chroma[frames], twin.whisper[frames])[0]
            rows.append((take.mel, own, borrowed))
    acoustic = dict(
        zip(
            ("mel", "codes", "twin_codes"),
            map(stack_trimmed, zip(*rows, strict=False)),
            strict=False,
        )
    )
    save(acoustic, args.work / "acoustic.safetensors")

    codes, prosody_codes, lengths, voices = [], [], [], []
    for i in range(len(text) // size):
        take = studio.take(text[i * size : (i + 1) * size], i % len(VOICES))
        codes.append(content_codes(take.chroma, take.whisper))
        prosody_codes.append(tokenize(prosody, PROSODY["downsample_rate"], take.chroma))
        lengths += take.lengths
        voices += [take.voice] * size
        if i % 200 == 0:
            print(f"{len(lengths)} utterances, {deadline - time.time():.0f}s left", flush=True)
        if time.time() > deadline:
            break
    tokens = {
        "content": torch.cat(codes, 1),
        "prosody": torch.cat(prosody_codes, 1),
        "frames": torch.tensor(lengths),
        "voices": torch.tensor(voices),
    }
    save(tokens, args.work / "tokens.safetensors")
    print(f"{len(lengths)} utterances, {sum(lengths) / 50 / 3600:.0f} hours")


if __name__ == "__main__":
    main()
