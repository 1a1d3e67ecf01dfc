"""Train the content-style and prosody tokenizers, with decoders that are then thrown away."""

import random
import time

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from config import CONTENT, MELS, PROSODY
from networks import Backbone, Quantizer, Tokenizer
from speech import PHONEME_CLASSES, VOICES, read_text
from takes import Studio
from training import (
    DEVICE,
    Losses,
    Optimiser,
    autocast,
    fit,
    random_crops,
    save,
    setup,
    stack_trimmed,
)

CROP = 256


class Codebook(nn.Module):
    """Learns a quantizer's codes by online k-means, moving unused codes onto fresh latents."""

    def __init__(self, vq: Quantizer) -> None:
        super().__init__()
        self.vq = vq
        self.register_buffer("usage", torch.zeros(vq.codebook.num_embeddings))

    def forward(self, latent: Tensor, cosines: Tensor) -> tuple[Tensor, Tensor]:
        """Return the quantized features and the commitment loss."""
        codes, table = cosines.argmax(-1), self.vq.codebook.weight
        nearest = F.normalize(table)[codes]
        with torch.no_grad():
            flat, codes = latent.flatten(0, 1), codes.flatten()
            share = len(table) / len(flat)
            counts = torch.zeros_like(self.usage).index_add_(0, codes, torch.ones_like(flat[:, 0]))
            sums = torch.zeros_like(table).index_add_(0, codes, flat)
            moved = F.normalize(table * self.usage[:, None] + 0.03 * share * sums)
            self.usage.lerp_(counts * share, 0.03)
            dead = self.usage < 0.05
            fresh = flat[torch.randint(len(flat), (len(table),), device=DEVICE)]
            table.copy_(torch.where(dead[:, None], fresh, moved))
            self.usage.masked_fill_(dead, 0.5)
        quantized = self.vq.out_project(latent + (nearest - latent).detach())
        return quantized, (latent - nearest).square().sum(-1).mean()

    def perplexity(self) -> Tensor:
        return torch.special.entr(self.usage / self.usage.sum()).sum().exp()


def ctc_loss(logits: Tensor, phonemes: Tensor) -> Tensor:
    """Score the order of the phonemes only: Piper's timing labels can be a few frames off."""
    onsets = (phonemes != F.pad(phonemes, (1, -1))) & (phonemes > 0)
    log_probs = logits.float().log_softmax(-1).transpose(0, 1)
    frames = [phonemes.shape[1]] * len(phonemes)
    return F.ctc_loss(
        log_probs, phonemes[onsets], frames, onsets.sum(1).tolist(), zero_infinity=True
    )


class Trainee(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.content, self.prosody = Tokenizer(CONTENT), Tokenizer(PROSODY)
        self.content_codes, self.prosody_codes = (
            Codebook(self.content.vq),
            Codebook(self.prosody.vq),
        )
        width = CONTENT["hidden_size"]
        self.to_phonemes = nn.Linear(width, 2 * PHONEME_CLASSES)
        self.voice, self.level = nn.Embedding(len(VOICES), width), nn.Linear(MELS, width)
        self.to_mel = nn.Sequential(Backbone(width, 192, 512, 3), nn.Linear(192, MELS))
        self.to_chroma = nn.Linear(PROSODY["hidden_size"], PROSODY["chromagram_dim"])
        self.register_buffer("speaker", F.one_hot(torch.tensor([s for s, _ in VOICES])).float())

    def forward(
        self, whisper: Tensor, chroma: Tensor, mel: Tensor, phonemes: Tensor, voice: Tensor
    ) -> Losses:
        """The last three hold the speaker's own reading and, after it, the aligned twin's."""
        own_phonemes, own_voice = phonemes[:, :, 0], voice[:, 0]
        item = torch.arange(len(mel), device=DEVICE)
        mel, phonemes, voice = (
            mel[item, :, item % 2],
            phonemes[item, :, item % 2],
            voice[item, item % 2],
        )

        # Tokens must name the phonemes unaided, but are told the voice when rebuilding the mel.
        latent, cosines = self.content(chroma, whisper + 0.2 * torch.randn_like(whisper))
        quantized, commit = self.content_codes(latent, cosines)
        frames = self.content.upsample_layers(quantized)
        ordered, timed = self.to_phonemes(frames).chunk(2, -1)
        hint = self.voice(voice) + self.level(mel.mean(1))
        # Every speaker should use the same codes.
        usage = self.speaker[own_voice].T @ (20 * cosines).softmax(-1).mean(1)
        usage = F.normalize(usage.float() + 1e-6, p=1)

        quantized, prosody_commit = self.prosody_codes(*self.prosody(chroma))
        rebuilt_chroma = self.to_chroma(self.prosody.upsample_layers(quantized))
        return {
            "ctc": ctc_loss(ordered, own_phonemes),
            "phoneme": 0.3 * F.cross_entropy(timed.flatten(0, 1), phonemes.flatten()),
            "mel": 3 * F.l1_loss(self.to_mel(frames + 0.3 * hint[:, None]), mel),
            "speaker": (usage * (usage / usage.mean(0)).log()).sum(1).mean(),
            "chroma": 10 * F.mse_loss(rebuilt_chroma, chroma),
            "commit": 0.25 * (commit + prosody_commit),
        }


def main() -> None:
    parser = setup(__doc__)
    parser.add_argument("--pairs", type=int, default=64, help="of streams of 256 utterances")
    args = parser.parse_args()
    deadline = time.time() + args.seconds

    studio, text = Studio(args.inputs, DEVICE, max_hiss_db=-50), read_text(args.inputs)[1]
    rows = []
    for _ in range(args.pairs):
        for take, twin, frames in studio.pair(random.sample(text, 256 // args.shrink)):
            mel = torch.stack([take.mel, twin.mel[frames]], 1)
            phonemes = torch.stack([take.phonemes, twin.phonemes[frames]], 1)
            voices = torch.tensor([take.voice, twin.voice], device=DEVICE)
            rows.append((take.whisper, take.chroma, mel, phonemes, voices))
    whisper, chroma, mel, phonemes, voices = map(stack_trimmed, zip(*rows, strict=False))
    del rows
    std, mean = torch.std_mean(whisper[:, ::16].float(), (0, 1))
    save({"mean": mean, "std": std}, args.work / "whisper_stats.safetensors")

    model = Trainee().to(DEVICE)
    optimiser = Optimiser(model, lr=2e-3, decay=0.05)

    def step(_: float) -> Losses:
        at = random_crops(*phonemes.shape[:2], max(2, 160 // args.shrink), CROP)
        voice = voices[at[0][:, 0]]
        with autocast():
            losses = model(
                (whisper[at] - mean) / std, chroma[at], mel[at].float(), phonemes[at], voice
            )
        optimiser.step(sum(losses.values()))
        used = {"codes": model.content_codes, "prosody_codes": model.prosody_codes}
        return losses | {name: codes.perplexity() for name, codes in used.items()}

    def checkpoint() -> None:
        save(model.content.state_dict(), args.work / "content.safetensors")
        save(model.prosody.state_dict(), args.work / "prosody.safetensors")

    fit(step, [optimiser], deadline, checkpoint)


if __name__ == "__main__":
    main()
