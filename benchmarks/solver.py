"""Each preset's distance from a converged mel: on mini, on a checkpoint and in closed form."""

import argparse
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

import vevo2
from from_tests import SENTENCES, gaussian
from measuring import Targets
from vevo2.audio.reading import read_audio
from vevo2.common.arrays import Codes
from vevo2.options import QUALITIES
from vevo2.pipeline.distances import solver_distances
from vevo2.runtime.job import Job

LAST_CODES = 40  # of a recording
VOICES = "ljspeech", "john"
Case = tuple[vevo2.Voice, Codes]


def own_speech(model: vevo2.Model) -> Iterator[Case]:
    for seed, text in enumerate(SENTENCES):
        voice, options = vevo2.Voice.load(VOICES[seed % 2]), vevo2.GenerationOptions(seed=seed)
        yield voice, model.generate_content_style(text, voice, options=options)


def real_sound(model: vevo2.Model, recordings: Sequence[str]) -> Iterator[Case]:
    """In the bundled voices, and with the first recording as the voice."""
    for recording in recordings:
        codes = model.encode_content_style(recording)[-LAST_CODES:]
        for voice in *map(vevo2.Voice.load, VOICES), vevo2.Voice(recordings[0]):
            yield voice, codes


def mean_distances(model: vevo2.Model, cases: Sequence[Case]) -> dict[str, float]:
    pipeline, distances = model._pipeline, []
    for seed, (voice, codes) in enumerate(cases):
        job = partial(Job, vevo2.GenerationOptions(seed=seed))
        prompt = pipeline.flow_prompt(voice, job())
        distances.append(solver_distances(pipeline, prompt, codes, QUALITIES, job))
    return {name: float(np.mean([each[name] for each in distances])) for name in QUALITIES}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint")
    parser.add_argument("recordings", nargs="+", help="real speech, then song")
    arguments, targets = parser.parse_args(), Targets()
    # At 16 bits, since rounding to 8 would hide the solver's own error.
    mini, other = (vevo2.load(name, storage="f16") for name in ("mini", arguments.checkpoint))
    voice = vevo2.Voice(arguments.recordings[0])
    stddevs = gaussian.stddevs_of(read_audio(path).samples for path in arguments.recordings)
    codes = other.encode_content_style(arguments.recordings[-1])[-LAST_CODES:]
    columns = {
        "mini, its own speech": mean_distances(mini, list(own_speech(mini))),
        "mini, real sound": mean_distances(mini, list(real_sound(mini, arguments.recordings))),
        "the checkpoint": mean_distances(other, [(voice, codes)]),
        "Gaussian": {name: gaussian.distance(stddevs, name) for name in QUALITIES},
    }
    print("| Quality |", " | ".join(columns), "| Detail kept |")
    for name in QUALITIES:
        cells = (f"{column[name]:.2%}" for column in columns.values())
        print(f"| {name} |", " | ".join(cells), f"| {gaussian.detail_kept(name):.2f} |")
    for name, column in columns.items():
        targets.at_most(f"the default, on {name}", column["default"], column["upstream"])
    targets.at_least("detail kept at fast quality", gaussian.detail_kept("fast"), 0.9)
    targets.finish()


if __name__ == "__main__":
    main()
