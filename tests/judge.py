"""Word error rates, as heard by Whisper. Only making a Judge needs the extra test-judge."""

from collections.abc import Sequence
from itertools import pairwise

from vevo2.audio import cutting
from vevo2.audio.envelope import frame_powers
from vevo2.audio.level import levelled
from vevo2.audio.mel import WHISPER_RATE, to_whisper_rate
from vevo2.audio.units import FRAME_RATE, HOP
from vevo2.common.arrays import Floats

LONGEST_HEARD = 20 * FRAME_RATE
BATCH = 10


class Judge:
    def __init__(self, name: str = "openai/whisper-small") -> None:
        import torch
        from transformers import WhisperForConditionalGeneration, WhisperProcessor, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        # bf16 is several times slower than f32 on a processor with no instructions for it.
        self._dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
        self._processor = WhisperProcessor.from_pretrained(name)
        self._model = WhisperForConditionalGeneration.from_pretrained(name, dtype=self._dtype)

    def _transcribe(self, waves: Sequence[Floats]) -> list[str]:
        texts = []
        for start in range(0, len(waves), BATCH):
            heard = [to_whisper_rate(levelled(wave)) for wave in waves[start : start + BATCH]]
            inputs = self._processor(heard, sampling_rate=WHISPER_RATE, return_tensors="pt")
            ids = self._model.generate(
                inputs.input_features.to(self._dtype), language="en", max_new_tokens=128
            )
            texts += self._processor.batch_decode(ids, skip_special_tokens=True)
        return texts

    def word_errors(self, texts: Sequence[str], heard: Sequence[str]) -> float:
        import jiwer

        normalise = self._processor.tokenizer.normalize
        return 100 * jiwer.wer([*map(normalise, texts)], [*map(normalise, heard)])

    def error_rate(self, texts: Sequence[str], waves: Sequence[Floats]) -> float:
        """In per cent, for clips of under 30 s."""
        return self.word_errors(texts, self._transcribe(waves))

    def long_error_rate(self, text: str, wave: Floats) -> float:
        cuts = cutting.cuts_at_pauses(frame_powers(wave), LONGEST_HEARD)
        pieces = [wave[first * HOP : last * HOP] for first, last in pairwise(cuts)]
        return self.word_errors([text], [" ".join(self._transcribe(pieces))])
