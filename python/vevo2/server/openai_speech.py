"""OpenAI's speech request, as the fields of `synthesize`."""

from vevo2.errors import FieldError, for_field
from vevo2.server.bodies import Fields
from vevo2.text.cleaning import check_text


def synthesis_fields(body: Fields) -> Fields:
    for field in "model", "input", "voice":
        if field not in body:
            raise FieldError(field, f"{field} is missing or empty")
    if "text" in body:
        raise FieldError("text", "the text goes in input")
    if "instructions" in body:
        raise FieldError(
            "instructions", "Vevo2 cannot follow instructions: it takes its style from the voice"
        )
    fields = dict(body)
    if fields.pop("speed", 1) != 1:
        raise FieldError("speed", "speed can only be 1: Vevo2 takes its pace from the voice")
    with for_field("input"):
        check_text(fields["input"], "input")
    fields["text"] = fields.pop("input")
    return fields
