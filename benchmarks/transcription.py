"""Transcribing with word times, beside faster-whisper at int8 on the same Whisper and threads."""

import argparse
import tempfile
from functools import partial

import jiwer
import numpy as np
from ctranslate2.converters import TransformersConverter
from faster_whisper import WhisperModel
from transformers.models.whisper.english_normalizer import BasicTextNormalizer

import vevo2
from from_tests import SENTENCES
from measuring import Targets, medians, parser_for, seconds_of
from vevo2.audio.mel import to_whisper_rate
from vevo2.audio.reading import read_audio
from vevo2.audio.units import SAMPLE_RATE
from vevo2.common.arrays import Floats


def speech_of(seconds: int) -> tuple[Floats, str]:
    """mini's, in whole sentences, and its text."""
    mini, waves, texts = vevo2.load("mini"), [], []
    while True:
        rounds, index = divmod(len(texts), len(SENTENCES))
        voice = ("john", "ljspeech")[rounds % 2]
        wave = mini.synthesize(SENTENCES[index], voice, seed=rounds, quality="fast").samples
        if sum(map(len, waves)) + len(wave) > seconds * SAMPLE_RATE:
            return np.concatenate(waves)[: seconds * SAMPLE_RATE - 1000], " ".join(texts)
        waves.append(np.pad(wave, (0, SAMPLE_RATE // 4)))
        texts.append(SENTENCES[index])


def word_errors(text: str, heard: str) -> float:
    return 100 * jiwer.wer(*map(BasicTextNormalizer(), (text, heard)))


def compare(
    model: vevo2.Model, peer: WhisperModel, samples: Floats, runs: int
) -> tuple[dict[str, float], dict[str, str]]:
    texts = {}

    def ours() -> None:
        texts["vevo2"] = model.transcribe((samples, SAMPLE_RATE), "en").text

    def theirs() -> None:
        greedy = {"beam_size": 1, "temperature": 0, "word_timestamps": True}
        segments, _ = peer.transcribe(to_whisper_rate(samples), "en", **greedy)
        texts["faster-whisper"] = "".join(segment.text for segment in segments)

    rivals = {"vevo2": partial(seconds_of, ours), "faster-whisper": partial(seconds_of, theirs)}
    return medians(rivals, runs), texts


def time_a_voice(model: vevo2.Model, arguments: argparse.Namespace, targets: Targets) -> None:
    """The decoder's own time, since the encoder's pass is the same one with or without it."""
    seconds = []
    for _ in range(arguments.runs):
        model.encode_voice(vevo2.Voice(arguments.voice))
        seconds.append(model.last_report.seconds["transcribe"])
    targets.at_most("a transcript adds to encoding the voice, s", np.median(seconds), 0.5)


def main() -> None:
    parser = parser_for(__doc__, runs=3)
    parser.add_argument("voice", help="a recording of about 6 s")
    parser.add_argument("voice_text", help="what it says")
    parser.add_argument(
        "--seconds", type=int, nargs="*", default=[30, 300], help="of mini's speech"
    )
    arguments, targets = parser.parse_args(), Targets()
    model = vevo2.load(arguments.checkpoint, threads=arguments.threads)
    cases = [(read_audio(arguments.voice).samples, arguments.voice_text)]
    cases += map(speech_of, arguments.seconds)
    with tempfile.TemporaryDirectory() as folder:
        converter = TransformersConverter(
            model.describe()["whisper"], copy_files=["tokenizer.json"]
        )
        converter.convert(folder, quantization="int8", force=True)
        peer = WhisperModel(folder, "cpu", compute_type="int8", cpu_threads=arguments.threads)
    compare(model, peer, cases[0][0], 1)  # loads both
    for samples, text in cases:
        length = len(samples) / SAMPLE_RATE
        found, heard = compare(model, peer, samples, 1 if length > 60 else arguments.runs)
        for name, seconds in found.items():
            errors = word_errors(text, heard[name])
            print(f"{length:.0f} s, {name}: {seconds:.1f} s, {errors:.1f}% word errors")
        print({stage: round(s, 2) for stage, s in model.last_report.seconds.items()})
        targets.at_least(
            f"{length:.0f} s, times faster-whisper", found["faster-whisper"] / found["vevo2"], 2.5
        )
    time_a_voice(model, arguments, targets)
    targets.finish()


if __name__ == "__main__":
    main()
