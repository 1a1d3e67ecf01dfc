"""The AR model's prompt."""

from dataclasses import dataclass

from numpy.typing import ArrayLike

from vevo2.common.arrays import checked_codes
from vevo2.errors import InputError
from vevo2.text.cleaning import check_text
from vevo2.text.tokenizer import TextTokenizer

# Fixed by training.
PLAIN_INSTRUCTION = "User will provide you with a text. Please vocalize it with natural expression."
MELODY_INSTRUCTION = (
    "User will provide you with a text. Please first generate a good prosodic instruction, "
    "then vocalize the text based on it."
)


@dataclass(frozen=True, eq=False)
class PromptParts:
    text: str
    style_text: str = ""
    style_codes: ArrayLike = ()
    prosody_codes: ArrayLike | None = None  # the style's, then the melody's


def build_prompt(tokenizer: TextTokenizer, parts: PromptParts) -> list[int]:
    control, encode = tokenizer.control, tokenizer.encode
    check_text(parts.text)
    style_ids = tokenizer.content_style_ids
    style = style_ids[checked_codes(parts.style_codes, len(style_ids), "style codes")].tolist()
    if bool(parts.style_text) != bool(style):
        raise InputError("a style needs both its text and its codes, or the model speaks the text")
    if style:
        check_text(parts.style_text, "the style's text")

    def turn(content: str) -> list[int]:
        return [control("im_start"), *encode(content), control("im_end"), *encode("\n")]

    instruction, melody = PLAIN_INSTRUCTION, []
    if parts.prosody_codes is not None:
        ids = tokenizer.prosody_ids
        prosody = ids[checked_codes(parts.prosody_codes, len(ids), "prosody codes")].tolist()
        instruction = MELODY_INSTRUCTION
        melody = [control("prosody_start"), *prosody, control("prosody_end")]
    return [
        *turn(f"system\n{instruction}"),
        *turn(f"user\n{parts.style_text} {parts.text}"),
        control("im_start"),
        *encode("assistant\n"),
        *melody,
        control("content_style_start"),
        *style,
    ]
