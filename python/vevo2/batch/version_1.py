"""The fingerprints in a record of version 1, which hashed the reprs of that release's classes."""

import unicodedata
from collections.abc import Iterator

from vevo2.batch.identity import RowFacts, chosen, hash_of, seed_from

_ORDER: dict[str, object] = {
    **dict.fromkeys(("text", "source_text", "voice_text", "style_text")),
    "pitch_shift": "auto",
    "duration": None,
}
_SAMPLING: dict[str, object] = {
    "seed": None,
    "top_k": 25,
    "top_p": 0.8,
    "temperature": 1.0,
    "repetition_penalty": None,
    "min_new_tokens": 15,
    "max_new_tokens": None,
    "sampler": None,
    "whole_vocabulary": False,
}
_FLOW: dict[str, object] = {"quality": "default", "steps": None, "guidance": 1.0}
_BUNDLED_CHECKSUMS = {
    "john": "ef7b9f840aa68ab49d7d14c8fc5cea16",
    "ljspeech": "89d9a2d1edbca77a8d7277739b03e953",
}


class _Repr:
    def __init__(self, name: str, fields: dict[str, object]) -> None:
        self._text = f"{name}({', '.join(f'{key}={value!r}' for key, value in fields.items())})"

    def __repr__(self) -> str:
        return self._text


def _fingerprint(row: RowFacts, values: dict[str, object]) -> str:
    if values["seed"] is None:
        words = " ".join(str(values["text"] or "").split())
        values = values | {"seed": seed_from(row.batch_seed, row.stem, words)}
    own, sampling, flow = ({f: values[f] for f in group} for group in (_ORDER, _SAMPLING, _FLOW))
    parts = {"options": _Repr("GenerationOptions", sampling), "flow": _Repr("FlowOptions", flow)}
    order = _Repr("Order", {"task": row.request.task} | own | parts)
    contents = [_BUNDLED_CHECKSUMS.get(content, content) for content in row.contents.values()]
    return hash_of((ascii((row.model.model, row.model.storage)), order, contents))


def fingerprints(row: RowFacts) -> Iterator[str]:
    """Those that the row may have had. They knew nothing of Whisper."""
    defaults, changed = _ORDER | _SAMPLING | _FLOW, chosen(row.request)
    if changed.keys() - defaults.keys():  # it uses a newer option
        return
    # Where a cell gave the default, its own spelling was hashed: 1 in place of 1.0.
    typed = {f: value for f, value in row.request.controls.items() if value == defaults.get(f, ...)}
    values = defaults | typed | changed
    yield _fingerprint(row, values)
    for form in "NFC", "NFD":
        texts = {f: unicodedata.normalize(form, text) for f, text in row.request.texts.items()}
        yield _fingerprint(row, values | texts)
