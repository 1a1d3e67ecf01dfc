"""`vevo2 voice`: the user's named voices."""

import json
from typing import Annotated

from typer import Argument, Option

import vevo2
from vevo2.cli.arguments import read_text
from vevo2.cli.console import say, warn_if_demo
from vevo2.cli.flags import Json, ModelFlags, TextFile
from vevo2.errors import OutputError

Name = Annotated[str, Argument(metavar="NAME")]


def save(
    *,
    name: Name,
    recording: Annotated[str, Argument(metavar="FILE", help="5 to 15 s of the voice is best.")],
    text: Annotated[
        str | None,
        Option("--text", "--voice-text", metavar="TEXT", help="What the recording says."),
    ] = None,
    text_file: TextFile = None,
    force: Annotated[bool, Option("--force", help="Replace a voice of that name.")] = False,
    loading: ModelFlags,
) -> None:
    """Save a recording, and the model's codes for it, for use as --voice NAME."""
    from vevo2.voices import library

    try:
        library.place_for(name, force)
    except library.NameTakenError as error:
        raise OutputError(f"{error}: use --force to replace it") from None
    transcript = None if text is None and text_file is None else read_text(text, text_file)
    voice = vevo2.Voice(recording, transcript)
    path = library.add(name, voice, loading.load(), force)
    warn_if_demo(loading.model, voice)
    say(f"Saved {path}")


def list_voices(as_json: Json = False) -> None:
    """List the bundled and the saved voices."""
    from vevo2.voices import library

    rows = library.describe_all()
    if as_json:
        print(json.dumps(rows))
        return
    for row in rows:
        about = row.get("error") or f"{row['seconds']:>4} s  {row['transcript'] or '(timbre only)'}"
        print(f"{row['name']:<16} {'bundled' if row['bundled'] else 'saved':<8} {about}")


def remove(name: Name) -> None:
    """Remove a saved voice."""
    from vevo2.voices import library

    library.remove(name)
