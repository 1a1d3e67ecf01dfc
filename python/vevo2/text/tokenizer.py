"""The AR model's vocabulary."""

from itertools import count, takewhile

import numpy as np
from tokenizers import Tokenizer

from vevo2.arrays import Codes
from vevo2.checkpoint.config import Document
from vevo2.errors import CheckpointError, one_line

CONTROLS = "im_start", "endoftext", "content_style_start", "prosody_start", "prosody_end"


class TextTokenizer:
    def __init__(self, document: Document) -> None:
        self.path = path = document.path
        try:
            self._whole = Tokenizer.from_str(document.text)
        except Exception as error:  # the library raises nothing narrower
            raise CheckpointError(f"{path} is not a tokenizer: {one_line(error)}") from error
        # A twin that knows no added token, so that text which spells one stays text.
        self._plain = Tokenizer(self._whole.model)
        self._plain.normalizer = self._whole.normalizer
        self._plain.pre_tokenizer = self._whole.pre_tokenizer
        self.content_style_ids = self._numbered("content_style")
        self.prosody_ids = self._numbered("prosody")
        ends = [self.control("content_style_end"), self.control("im_end")]
        self.speech_ids: Codes = np.append(self.content_style_ids, ends).astype(np.int32)

    def _numbered(self, kind: str) -> Codes:
        self.control(f"{kind}_0")
        ids = (self._whole.token_to_id(f"<|{kind}_{code}|>") for code in count())
        return np.fromiter(takewhile(lambda found: found is not None, ids), np.int32)

    def control(self, name: str) -> int:
        found: int | None = self._whole.token_to_id(f"<|{name}|>")
        if found is None:
            raise CheckpointError(f"{self.path} has no token <|{name}|>")
        return found

    @property
    def highest_id(self) -> int:
        # Text tokens are numbered from 0, and listing them all would slow every start.
        text_tokens = self._plain.get_vocab_size()
        return int(
            max(
                text_tokens - 1,
                self.speech_ids.max(),
                self.prosody_ids.max(),
                *map(self.control, CONTROLS),
            )
        )

    def encode(self, text: str) -> list[int]:
        return list(self._plain.encode(text).ids)
