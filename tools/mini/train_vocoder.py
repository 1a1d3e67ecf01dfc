"""Train the Vocos vocoder: spectral losses first, then with a light spectrogram GAN as well."""

import random
import time

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from config import HOP, N_FFT, VOCODER
from features import Features, spectrum
from networks import Vocoder
from speech import VOICES, Speech, read_text
from training import (
    DEVICE,
    Losses,
    Optimiser,
    autocast,
    fit,
    random_crops,
    replayed,
    save,
    setup,
    stack_trimmed,
)

CROP, EDGE = 64, 2  # frames in an example, and those at each end that no loss looks at
GAN_BATCH = 12


def compressed(wave: Tensor, size: int) -> Tensor:
    """Magnitudes to the power 0.3, on one scale whatever the window size."""
    bins = torch.view_as_real(spectrum(wave, size, size // 4, 0, "constant"))
    return (bins.square().sum(-1) * (1024 / size) + 1e-7) ** 0.15


class Critic(nn.Module):
    def __init__(self, size: int, width: int = 32) -> None:
        super().__init__()
        self.size = size
        self.convs = nn.ModuleList(
            [
                nn.Conv2d(8, width, (3, 3), padding=1),
                nn.Conv2d(width, width, (3, 5), (1, 2), (1, 2)),
                nn.Conv2d(width, width, (3, 5), (2, 2), (1, 2)),
                nn.Conv2d(width, width, (3, 3), padding=1),
                nn.Conv2d(width, 8, (3, 3), padding=1),
            ]
        )

    def forward(self, wave: Tensor) -> list[Tensor]:
        """Return each layer's features; the last are the scores."""
        bins = torch.view_as_real(spectrum(wave, self.size, self.size // 4, 0, "constant"))[
            :, :, 1:
        ]
        power = bins.square().sum(-1, keepdim=True) + 1e-7
        x = torch.cat([bins * power**-0.35, power**0.15, power.log() / 10], -1)
        x, features = x.reshape(*x.shape[:2], -1, 8).permute(0, 3, 1, 2), []
        with autocast():
            for conv in self.convs:
                x = conv(F.leaky_relu(x, 0.1) if features else x)
                features.append(x)
        return features


def main() -> None:
    parser = setup(__doc__)
    parser.add_argument("--streams", type=int, default=112, help="of 128 utterances each")
    parser.add_argument("--gan-from", type=float, default=0.55, help="share of the time without it")
    args = parser.parse_args()
    deadline = time.time() + args.seconds

    speech, features = Speech(args.inputs, DEVICE), Features(args.inputs, DEVICE)
    text = read_text(args.inputs)[1]
    samples = (random.sample(text, 128 // args.shrink) for _ in range(args.streams))
    waves = stack_trimmed(
        [speech.read_varied(s, i % len(VOICES)).wave for i, s in enumerate(samples)]
    )

    model = Vocoder(VOCODER).to(DEVICE)
    critics = nn.ModuleList(Critic(size) for size in (256, 1024, 2048)).to(DEVICE)
    optimiser = Optimiser(model, lr=1.5e-3, decay=0.02, momentum=0.9)
    critic_optimiser = Optimiser(critics, lr=1e-3, decay=0.02, momentum=0.8)

    @replayed
    def step(adversarial: bool) -> Losses:
        real = waves[random_crops(*waves.shape, max(1, 48 // args.shrink), CROP * HOP)]
        mel, true = features.mel(real), spectrum(real, N_FFT, HOP, (N_FFT - HOP) // 2)
        # The flow model's spectrograms are never exact.
        blur = 0.03 * torch.rand_like(mel[:, :1, :1]).square() * torch.randn_like(mel)
        with autocast():
            fake, log_magnitude = model(mel + blur)
        inner = slice(EDGE, -EDGE)
        losses = {
            "mel": 2 * F.l1_loss(features.mel(fake)[:, inner], mel[:, inner]),
            "magnitude": 0.05 * F.l1_loss(log_magnitude, (true.abs() + 1e-4).log()),
        }
        real, fake = (wave[:, EDGE * HOP : -EDGE * HOP] for wave in (real, fake))
        losses["stft"] = sum(
            F.l1_loss(compressed(fake, size), compressed(real, size)) for size in (256, 1024, 2048)
        )
        if not adversarial:
            optimiser.step(sum(losses.values()))
            return losses

        judged = [(critic(real[:GAN_BATCH]), critic(fake[:GAN_BATCH])) for critic in critics]
        scores = [(r[-1].float().mean(1), f[-1].float().mean(1)) for r, f in judged]
        losses["fool"] = 0.03 * sum((1 - f).square().mean() for _, f in scores)
        losses["match"] = 0.02 * sum(
            (f - r.detach()).abs().mean().float() / r.detach().abs().mean()
            for reals, fakes in judged
            for r, f in zip(reals[:-1], fakes[:-1], strict=False)
        )
        critic_loss = sum((1 - r).square().mean() + f.square().mean() for r, f in scores)
        optimiser.step(sum(losses.values()), retain_graph=True)
        critic_optimiser.step(critic_loss)
        return losses | {"critic": critic_loss}

    fit(
        lambda progress: step(progress >= args.gan_from),
        [optimiser, critic_optimiser],
        deadline,
        lambda: save(model.state_dict(), args.work / "vocoder.safetensors"),
    )


if __name__ == "__main__":
    main()
