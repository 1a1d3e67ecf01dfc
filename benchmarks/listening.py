"""The word errors that come from the default storage, and from a voice's heard transcript."""

import argparse

import numpy as np

import vevo2
from from_tests import SENTENCES, Judge
from measuring import Targets
from vevo2.audio.units import SAMPLE_RATE

MEMO_SENTENCES = 36  # about two minutes


def memo_of(mini: vevo2.Model, voice: str, texts: list[str]) -> list[np.ndarray]:
    """Each sentence with a pause, over a room's noise."""
    random = np.random.default_rng(0)
    waves = (
        np.pad(a.samples, (0, SAMPLE_RATE // 3))
        for a in mini.synthesize(texts, voice, seed=0, quality="fast")
    )
    return [wave + random.normal(0, 0.001, len(wave)).astype(np.float32) for wave in waves]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", default="mini", help="whose Whisper's storage is compared")
    arguments, targets = parser.parse_args(), Targets()
    mini, judge = vevo2.load("mini"), Judge()
    texts = (SENTENCES * MEMO_SENTENCES)[:MEMO_SENTENCES]
    memos = {voice: memo_of(mini, voice, texts) for voice in ("john", "ljspeech")}

    errors = {}
    for storage in None, "f32":
        model = vevo2.load(arguments.checkpoint, storage=storage)
        heard = [model.transcribe((np.concatenate(m), SAMPLE_RATE)).text for m in memos.values()]
        errors[storage] = judge.word_errors([" ".join(texts)] * len(memos), heard)
    print("word errors of the transcripts, %:", errors)
    targets.at_most("the default storage adds, points", errors[None] - errors["f32"], 0.5)

    waves: dict[str, list[np.ndarray]] = {"typed": [], "heard": []}
    for memo in memos.values():
        voices = {
            "typed": vevo2.Voice((np.concatenate(memo[:2]), SAMPLE_RATE), " ".join(texts[:2])),
            "heard": vevo2.Voice((np.concatenate(memo), SAMPLE_RATE)),
        }
        for name, voice in voices.items():
            waves[name] += [audio.samples for audio in mini.synthesize(SENTENCES, voice, seed=1)]
        print(voices["heard"].settled.heard)
    rates = {name: judge.error_rate(SENTENCES * len(memos), each) for name, each in waves.items()}
    print("word errors of the speech, %:", rates)
    targets.at_most("a heard transcript adds, points", rates["heard"] - rates["typed"], 1)
    targets.finish()


if __name__ == "__main__":
    main()
