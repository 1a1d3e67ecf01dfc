"""The names that a request may give for the loaded model."""

from collections.abc import Collection

from vevo2.server.errors import Refusal

# How the names start that programs written for OpenAI send. Each stands for the loaded model.
SPEAKERS = "tts-1", "gpt-4o-mini-tts"
LISTENERS = "whisper-", "gpt-transcribe", "gpt-4o-transcribe", "gpt-4o-mini-transcribe"


def check_model(name: object, ours: Collection[str], theirs: tuple[str, ...]) -> None:
    if not (isinstance(name, str) and (name in ours or name.startswith(theirs))):
        message = f"there is no model {name!r:.80} here: use {' or '.join(ours)}"
        raise Refusal(404, message, "model", "model_not_found")
