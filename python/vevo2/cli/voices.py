"""`vevo2 voice`: the user's named voices."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vevo2.cli.flags import Json, ModelFlags, TextFile
from vevo2.cli.inputs import read_text, read_voice
from vevo2.cli.running import say, warn_if_demo
from vevo2.errors import AudioError, InputError, OutputError, one_line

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
    from vevo2 import voice_names

    path = voice_names.path_for(name)
    if path.exists() and not force:
        raise OutputError(f"there is already a voice {name}: use --force to replace it")
    transcript = None if text is None and text_file is None else read_text(text, text_file)
    voice = read_voice(recording, transcript)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"{path.parent} cannot be made: {one_line(error)}") from error
    voice.save(path, loading.load())
    warn_if_demo(loading.model, voice)
    say(f"Saved {path}")


def _describe(name: str, path: Path, bundled: bool) -> dict[str, object]:
    from vevo2 import Voice

    facts: dict[str, object] = {"name": name, "path": str(path), "bundled": bundled}
    try:
        voice = Voice.load(path)
    except InputError as error:  # one damaged file must not hide the others
        return facts | {"error": str(error)}
    return facts | {"seconds": round(voice.clip.seconds, 1), "transcript": voice.transcript}


def list_voices(as_json: Json = False) -> None:
    """List the bundled and the saved voices."""
    from vevo2 import voice_names

    rows = [
        _describe(path.stem, path, bundled)
        for bundled, paths in ((True, voice_names.bundled()), (False, voice_names.saved()))
        for path in paths.values()
    ]
    if as_json:
        print(json.dumps(rows))
        return
    for row in rows:
        about = row.get("error") or f"{row['seconds']:>4} s  {row['transcript'] or '(timbre only)'}"
        print(f"{row['name']:<16} {'bundled' if row['bundled'] else 'saved':<8} {about}")


def remove(name: Name) -> None:
    """Remove a saved voice."""
    from vevo2 import voice_names

    try:
        voice_names.path_for(name).unlink()
    except FileNotFoundError:
        raise AudioError(f"there is no saved voice {name}") from None
    except OSError as error:
        raise OutputError(f"{name} cannot be removed: {one_line(error)}") from error
