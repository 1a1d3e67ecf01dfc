"""The AR model's vocabulary."""

from itertools import count, takewhile
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from vevo2.arrays import Codes
from vevo2.errors import CheckpointError, one_line


class TextTokenizer:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._whole = Tokenizer.from_file(str(path))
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
            raise CheckpointError(f"{self._path} has no token <|{name}|>")
        return found

    def encode(self, text: str) -> list[int]:
        return list(self._plain.encode(text).ids)
