"""Saved voices, in the shape of OpenAI's custom voices."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from threading import Event

from vevo2 import Model
from vevo2.errors import FieldError, OutputError, for_field
from vevo2.server import uploads
from vevo2.server.bodies import Fields, take_switch
from vevo2.server.errors import log
from vevo2.server.queue import Work
from vevo2.text.cleaning import check_text
from vevo2.voices import library


def shown(facts: Fields) -> Fields:
    """With no path of the server's."""
    path, created = str(facts["path"]), 0
    with suppress(FileNotFoundError):  # removed since it was listed
        created = int(Path(path).stat().st_mtime)
    voice = {key: value for key, value in facts.items() if key != "path"}
    return voice | {
        "id": facts["name"],
        "object": "audio.voice",
        "type": "audio_sample",
        "created_at": created,
    }


def _take_text(fields: Fields, field: str) -> str | None:
    if (value := fields.pop(field, None)) is None:
        return None
    with for_field(field):
        check_text(value, f"the {field}")
    return str(value)


def adding(model: Model, fields: Fields) -> Work[Fields]:
    if fields.pop("type", "audio_sample") != "audio_sample":
        raise FieldError("type", "type must be audio_sample: a voice is made from a recording")
    name, no_style = fields.pop("name", None), take_switch(fields, "no_style")
    transcript, stretch = _take_text(fields, "transcript"), _take_text(fields, "stretch")
    sample = uploads.upload("audio_sample", fields.pop("audio_sample", None))
    for field in fields:
        known = "name, audio_sample, transcript, stretch and no_style"
        raise FieldError(field, f"a voice has {known}, and no {field!r:.80}")
    if not isinstance(name, str):
        raise FieldError("name", "a voice needs a name")
    with for_field("name"):
        library.place_for(name)
    if no_style and transcript:
        raise FieldError("no_style", "give a transcript or no_style, not both")

    def add(emit: Callable[[Fields], object], cancel: Event) -> None:
        voice = uploads.voice("audio_sample", sample, False if no_style else transcript, stretch)
        differences = model.check_transcript(voice, cancel=cancel)
        model.encode_voice(voice, cancel=cancel)
        try:
            path = library.add(name, voice, model)
        except library.NameTakenError:
            raise
        except OutputError as error:  # its message names the server's folder
            log.error("A voice was not saved: %s", error)
            raise OutputError(
                "the server could not save the voice: its log has the cause"
            ) from None
        heard = voice.settled.heard
        found: Fields = {
            "heard": heard and asdict(heard),
            "differences": differences and list(map(asdict, differences)),
        }
        emit(shown(library.describe(path)) | found)

    return add
