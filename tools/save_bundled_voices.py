"""Writes assets/mini/voices from the clips in tests/data/voices, with mini's exact codes.

Run it only when mini changes: a batch redoes every row whose voice's file has changed.
"""

from pathlib import Path

import vevo2

ROOT = Path(__file__).parents[1]

if __name__ == "__main__":
    model = vevo2.load("mini", storage="f32")
    for name in "ljspeech", "john":
        clip = ROOT / "tests/data/voices" / f"{name}.wav"
        voice = vevo2.Voice(clip, clip.with_suffix(".txt").read_text())
        voice.save(ROOT / "assets/mini/voices" / f"{name}.voice", model)
