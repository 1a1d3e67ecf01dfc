"""Saved voices, in the shape of OpenAI's custom voices."""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from threading import Event

from vevo2 import Model
from vevo2.errors import FieldError, OutputError, for_field
from vevo2.server import uploads
from vevo2.server.bodies import Fields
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


def adding(model: Model, fields: Fields) -> Work[Fields]:
    if fields.pop("type", "audio_sample") != "audio_sample":
        raise FieldError("type", "type must be audio_sample: a voice is made from a recording")
    name, transcript = fields.pop("name", None), fields.pop("transcript", None)
    sample = uploads.upload("audio_sample", fields.pop("audio_sample", None))
    for field in fields:
        raise FieldError(field, f"a voice has name, audio_sample and transcript, and no {field!r}")
    if not isinstance(name, str):
        raise FieldError("name", "a voice needs a name")
    with for_field("name"):
        library.place_for(name)
    if transcript is not None:
        with for_field("transcript"):
            check_text(transcript, "the transcript")

    def add(emit: Callable[[Fields], object], cancel: Event) -> None:
        voice = uploads.voice(
            "audio_sample", sample, None if transcript is None else str(transcript)
        )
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
        emit(shown(library.describe(path)))

    return add
