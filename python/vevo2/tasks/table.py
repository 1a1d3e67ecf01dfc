"""Every task and its inputs, declared once. It imports no numpy, so `--help` stays quick.

The commands, the server's routes and schema, a manifest's columns and the page's forms are made
from this table. The module of a task's name has a `run` that takes its inputs as keywords.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from vevo2.errors import FieldError
from vevo2.options import Control, Controls, MelodyControls, TimingControls, controls_of
from vevo2.voices.names import DEFAULT

Kind = Literal["text", "recording", "voice", "transcript"]


@dataclass(frozen=True)
class Input:
    name: str
    kind: Kind
    label: str
    help: str
    required: bool = True
    default: str | None = None
    needs: str | None = None  # the input without which it means nothing

    @property
    def transcript(self) -> "Input":
        """A voice's words. In Python they are a part of the Voice."""
        name, words = f"{self.name}_text", f"What the {self.name}'s recording says"
        return Input(
            name, "transcript", words, f"{words}. Gives its style.", False, needs=self.name
        )


@dataclass(frozen=True)
class Task:
    name: str
    label: str
    summary: str
    inputs: tuple[Input, ...]
    control_group: type
    arguments: tuple[str, ...]  # the inputs that its command takes by position

    @cached_property
    def fields(self) -> dict[str, Input | Control]:
        """All that an interface can give it."""
        fields: dict[str, Input | Control] = {}
        for each in self.inputs:
            fields[each.name] = each
            if each.kind == "voice":
                fields[each.transcript.name] = each.transcript
        return fields | controls_of(self.control_group)

    def inputs_of(self, kind: Kind) -> list[Input]:
        return [each for each in self.inputs if each.kind == kind]

    def check_needs(self, given: Collection[str]) -> None:
        for name, field in self.fields.items():
            if name in given and field.needs and field.needs not in given:
                raise FieldError(name, f"{name} needs {field.needs}")


SOURCE = Input("source", "recording", "Source", "A recording, in any common format.")
SOURCE_WORDS = Input("text", "text", "Its words", "What the source says or sings.")
VOICE = Input("voice", "voice", "Voice", "A recording or a saved voice.", False, DEFAULT)
STYLE = Input("style", "voice", "Style", "Take the style from this recording or voice.", False)

TASKS = {
    task.name: task
    for task in (
        Task(
            "synthesize",
            "Speak",
            "Speak a text of any length.",
            (Input("text", "text", "Text", "The words to speak."), VOICE, STYLE),
            Controls,
            arguments=("text",),
        ),
        Task(
            "convert",
            "Convert",
            "Put speech or song into another voice. With the source's text, into its style too.",
            (SOURCE, replace(SOURCE_WORDS, required=False), VOICE, replace(STYLE, needs="text")),
            MelodyControls,
            arguments=("source",),
        ),
        Task(
            "edit",
            "Edit",
            "Change a recording's words, and keep its voice and melody.",
            (
                SOURCE,
                Input("source_text", "text", "What it says now", "What the source says now."),
                Input("text", "text", "What it should say", "The new words."),
            ),
            TimingControls,
            arguments=("source", "text"),
        ),
        Task(
            "restyle",
            "Restyle",
            "Keep a recording's words, melody and voice, and take the style of another.",
            (SOURCE, SOURCE_WORDS, replace(STYLE, required=True)),
            MelodyControls,
            arguments=("source",),
        ),
        Task(
            "sing",
            "Sing",
            "Sing lyrics to a melody. Past 30 s, they need timings (LRC or SRT).",
            (
                Input("melody", "recording", "Melody", "A hummed, sung or played recording."),
                Input("text", "text", "Lyrics", "The lyrics: plain, LRC or SRT."),
                VOICE,
                STYLE,
            ),
            MelodyControls,
            arguments=("text",),
        ),
    )
}
