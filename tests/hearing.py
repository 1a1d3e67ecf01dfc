"""Stands in for Whisper's decoder, in tests of what is done with its words."""

from vevo2 import Transcript, Word, model
from vevo2.pipeline import reference, verification
from vevo2.stages.whisper_decoder import WhisperDecoder


def hears(monkeypatch, *texts):
    """Each in turn, and the last from then on. Returns the list of the clips that it is given."""
    clips = []

    def transcribe(pipeline, clip, job, language=None, keep_codes=False):
        text = texts[min(len(clips), len(texts) - 1)]
        clips.append(clip)
        words = (Word(word, i / 2, (i + 1) / 2, 0.9) for i, word in enumerate(text.split()))
        return Transcript(tuple(words), language or "en", clip.seconds)

    for module in model, reference, verification:
        monkeypatch.setattr(module, "transcribe", transcribe)
    monkeypatch.setattr(WhisperDecoder, "load", lambda *_: None)
    return clips
