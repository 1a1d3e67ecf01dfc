"""The job that the speed targets are stated for: a 6 s reference, and 10 s of new speech."""

import argparse
from dataclasses import dataclass
from typing import Unpack

import vevo2
from measuring import parser_for
from vevo2.options import Controls

TEXT = (
    "The old lighthouse keeper climbed the winding stairs every evening, lit the great lamp, "
    "and watched the fishing boats return safely to the harbour."
)
NEW_TOKENS = 125
STEP_TERAFLOP, OTHER_TERAFLOP = 0.78, 2  # at the published sizes: a flow step, and all else


def job_parser(description: str | None, runs: int) -> argparse.ArgumentParser:
    parser = parser_for(description, runs)
    parser.add_argument("voice", help="a recording of about 6 s")
    parser.add_argument("voice_text", help="what it says")
    return parser


@dataclass
class StandardJob:
    arguments: argparse.Namespace

    def load(self, storage: str | None = None) -> vevo2.Model:
        """With every stage loaded."""
        arguments = self.arguments
        model = vevo2.load(arguments.checkpoint, storage=storage, threads=arguments.threads)
        self.run(model, new_tokens=1, steps=1)
        return model

    def run(
        self, model: vevo2.Model, new_tokens: int = NEW_TOKENS, **controls: Unpack[Controls]
    ) -> vevo2.Audio:
        model._pipeline._cached_codes.clear()  # the job includes encoding the voice
        voice = vevo2.Voice(self.arguments.voice, self.arguments.voice_text)
        options = vevo2.GenerationOptions(
            seed=0, min_new_tokens=new_tokens, max_new_tokens=new_tokens
        )
        return model.synthesize(TEXT, voice, options=options, **controls)

    def command(self, output: object, new_tokens: int = NEW_TOKENS) -> list[object]:
        arguments = self.arguments
        return [
            *("synthesize", TEXT, "--voice", arguments.voice, "--voice-text", arguments.voice_text),
            *("--min-new-tokens", new_tokens, "--max-new-tokens", new_tokens, "--seed", 0),
            *("--model", arguments.checkpoint, "--threads", arguments.threads),
            *("--json", "-o", output),
        ]
