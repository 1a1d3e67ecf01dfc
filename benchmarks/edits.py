"""Twenty edits of three minutes of mini's speech, in a 24-bit stereo file at 44.1 kHz."""

import random
import tempfile
from pathlib import Path

import numpy as np
import soundfile
import soxr

import vevo2
from from_tests import SENTENCES, Judge
from measuring import Targets
from vevo2.audio.units import SAMPLE_RATE

RATE = 44_100
VOICES = "ljspeech", "john", "ljspeech"  # each says every sentence
EDGE = RATE // 20  # samples on each side of a join
PAUSE_SECONDS = 0.3
ROOM_NOISE = 10 ** (-65 / 20)
# One for each sentence.
EDITS = [
    ("the coast", "the city"),
    ("water the plants", "water the garden plants"),
    ("small red car", "red car"),
    ("the river", "the beach"),
    ("nearest library", "nearest hospital"),
    ("The children", "Yesterday the children"),
    ("tea and a piece of toast", "tea"),
    ("his keys", "his wallet"),
    ("warm and dry", "dry"),
    ("the birds", "the birds outside"),
    ("Thursday afternoon", "Monday morning"),
    ("a new bakery", "a bakery"),
    ("the airport", "the station"),
    ("The doctor", "The young doctor"),
    ("kitchen yellow", "kitchen green"),
    ("long journey", "very long journey"),
    ("you very much for", "you for"),
    ("The old bridge", "That narrow road"),
    ("finish today", "finish the work today"),
    ("written text", "text"),
]


def record(model: vevo2.Model, path: Path) -> list[tuple[str, float, float]]:
    """Gives each sentence with its times. Their levels vary, and the right channel is quieter."""
    spoken, waves, start, chance = [], [], 0.0, np.random.default_rng(0)
    for seed, voice in enumerate(VOICES):
        texts = random.Random(seed).sample(SENTENCES, len(SENTENCES))
        for text, audio in zip(texts, model.synthesize(texts, voice, seed=seed), strict=True):
            wave = np.pad(audio.samples, (0, round(PAUSE_SECONDS * SAMPLE_RATE)))
            waves.append(wave * 10 ** ((-3 + 3 * np.cos(start / 20)) / 20))
            spoken.append((text, start, start := start + len(wave) / SAMPLE_RATE))
    stereo = soxr.resample(np.concatenate(waves), SAMPLE_RATE, RATE)[:, None] * [1, 0.6]
    soundfile.write(path, stereo + chance.normal(0, ROOM_NOISE, stereo.shape), RATE, "PCM_24")
    return spoken


def decibels(samples: np.ndarray) -> float:
    return float(10 * np.log10(np.mean(samples**2)))


def step(new: np.ndarray, old: np.ndarray, outside: np.ndarray) -> float:
    """Speech rises and falls by itself, so this is what a join adds to the source's own step."""
    low, high = sorted([decibels(old), decibels(outside)])
    return max(low - decibels(new), decibels(new) - high, 0)


def speech_decibels(samples: np.ndarray) -> float:
    """Of the 20 ms frames that are within 25 dB of the loudest."""
    size = RATE // 50
    powers = np.mean(samples[: len(samples) // size * size].reshape(-1, 2 * size) ** 2, axis=1)
    return float(10 * np.log10(powers[powers > powers.max() / 316].mean()))


def sharpest(samples: np.ndarray, at: int, reach: int) -> float:
    """A click is a jump in the wave's slope."""
    return float(np.abs(np.diff(samples[max(0, at - reach) : at + reach], 2, axis=0)).max())


def main() -> None:
    model, targets = vevo2.load("mini"), Targets()
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "talk.wav"), Path(folder, "edited.wav")
        spoken, wanted, pairs = record(model, source), [], {}
        for index, (sentence, (old, new)) in enumerate(zip(SENTENCES, EDITS, strict=True)):
            _, start, end = [each for each in spoken if each[0] == sentence][index % len(VOICES)]
            pairs[f"{old}@{start + (end - start) * sentence.index(old) / len(sentence):.1f}"] = new
            wanted.append((start, end, sentence.replace(old, new)))
        stream = model.edit_stream(source, replace=pairs, seed=0)
        stream.save(result)
        (before, _), (after, rate) = soundfile.read(source), soundfile.read(result)
    print(f"{len(before) / RATE:.0f} s, {stream.report.retries} retries; the result has {rate} Hz")

    done = shift = changed = 0
    joins, levels, clicks, waves = [], [], [], []
    for (begin, finish, _), remade in zip(sorted(wanted), stream.report.remade, strict=True):
        start, end = round(remade.start * RATE), round(remade.end * RATE)
        changed += np.count_nonzero(before[done:start] != after[done + shift : start + shift])
        first, heard_from = start + shift, min(start, round(begin * RATE)) + shift
        done, last = end, first + round(remade.seconds * RATE)
        shift = last - end
        joins.append(step(after[first:][:EDGE], before[start:][:EDGE], before[:start][-EDGE:]))
        joins.append(step(after[:last][-EDGE:], before[:end][-EDGE:], before[end:][:EDGE]))
        around = before[max(0, start - 2 * RATE) : end + 2 * RATE]
        levels.append(speech_decibels(after[first:last]) - speech_decibels(around))
        for ours, theirs in (first, start), (last, end):
            clicks.append(sharpest(after, ours, RATE // 500) / sharpest(before, theirs, RATE // 50))
        sentence = after[heard_from : round(finish * RATE) + shift].mean(axis=1)
        waves.append(soxr.resample(sentence.astype(np.float32), RATE, SAMPLE_RATE))
    changed += np.count_nonzero(before[done:] != after[done + shift :])

    judge, right = Judge(), 0
    for (_, _, text), wave, remade in zip(sorted(wanted), waves, stream.report.remade, strict=True):
        errors = judge.error_rate([text], [wave])
        right += errors == 0
        print(f"{remade.seconds:.2f} s, {errors:3.0f}% word errors: {text}", flush=True)
    longest = max(max(each.seconds, each.end - each.start) for each in stream.report.remade)
    targets.at_least("sentences heard with no error", right, 18)
    targets.at_most("longest stretch, s", longest, 4)
    targets.at_most("other samples changed", changed, 0)
    targets.at_most("largest step at a join, dB", max(joins), 2)
    targets.at_most("a stretch's level from that around it, dB", np.abs(levels).max(), 2)
    targets.at_most("sharpest sample at a join, over the source's there", max(clicks), 1.5)
    targets.finish()


if __name__ == "__main__":
    main()
