"""Sound on its way to the client: a file, a stream of bytes, or server-sent events."""

import base64
import json
import traceback
from collections.abc import AsyncIterator, Iterator
from dataclasses import asdict, dataclass

from fastapi.responses import StreamingResponse
from starlette.types import Send

from vevo2.errors import CancelledError
from vevo2.server.bodies import Fields, take_choice
from vevo2.server.errors import refusal_for
from vevo2.server.rendering import Progress, Sound, Update

MEDIA_TYPES = {
    "mp3": "audio/mpeg",
    "opus": "audio/ogg",
    "aac": "audio/aac",
    "flac": "audio/flac",
    "wav": "audio/wav",
    "pcm": "audio/pcm",
}
STREAM_FORMATS = ("audio", "sse", "progress")
REPORTED = ("pitch_shift", "pitch_rule", "heard", "mismatches", "remade")  # in the last event
# Short enough for readers that limit an event's line to 64 KiB.
BLOCK_BYTES = 48_000


def _blocks(content: bytes) -> Iterator[bytes]:
    return (content[at : at + BLOCK_BYTES] for at in range(0, len(content), BLOCK_BYTES))


def event(kind: str, **content: object) -> bytes:
    return f"data: {json.dumps({'type': kind} | content)}\n\n".encode()


async def _sounds(first: Sound, updates: AsyncIterator[Update]) -> AsyncIterator[Sound]:
    yield first
    async for item in updates:
        if isinstance(item, Sound):
            yield item


async def _bytes(sounds: AsyncIterator[Sound]) -> AsyncIterator[bytes]:
    async for sound in sounds:
        for block in _blocks(sound.content):
            yield block


async def _events(updates: AsyncIterator[Update]) -> AsyncIterator[bytes]:
    report = None
    try:
        async for item in updates:
            if isinstance(item, Progress):
                yield event("progress", **asdict(item))
                continue
            report = item.report
            for block in _blocks(item.content):
                yield event("speech.audio.delta", audio=base64.b64encode(block).decode())
    except Exception as error:
        yield event("error", **refusal_for(error).content())
        if report is not None:  # a client that only joins the deltas must notice too
            raise CancelledError("the reply is incomplete") from error
        return
    assert report is not None
    usage = {"input_tokens": report.prompt_tokens, "output_tokens": report.new_tokens}
    usage["total_tokens"] = sum(usage.values())
    facts = {name: value for name, value in asdict(report).items() if name in REPORTED}
    # As a string, because JavaScript's numbers lose a long seed's last digits.
    yield event("speech.audio.done", usage=usage, seed=str(report.seed), **facts)


class _Stream(StreamingResponse):
    async def stream_response(self, send: Send) -> None:
        """When a client leaves, the error's traceback must not keep the sound that was unsent."""
        try:
            await super().stream_response(send)
        except BaseException as error:
            traceback.clear_frames(error.__traceback__)
            raise
        finally:
            del self.body_iterator


@dataclass(frozen=True)
class Reply:
    audio_format: str
    stream_format: str | None

    @classmethod
    def take_from(cls, fields: Fields, default_format: str) -> "Reply":
        audio_format = take_choice(fields, "response_format", MEDIA_TYPES) or default_format
        return cls(audio_format, take_choice(fields, "stream_format", STREAM_FORMATS))

    def comes_in_parts(self, by_default: bool) -> bool:
        if self.stream_format is None:
            # Many readers refuse a FLAC file whose header lacks its length.
            return by_default and self.audio_format != "flac"
        return self.stream_format != "progress"

    async def response(self, updates: AsyncIterator[Update]) -> StreamingResponse:
        if self.stream_format == "progress":
            return _Stream(_events(updates), media_type="text/event-stream")
        # Until there is sound, a failure can still have its own status.
        while not isinstance(first := await anext(updates), Sound):
            pass
        sounds, headers = _sounds(first, updates), {"X-Seed": str(first.report.seed)}
        if self.stream_format == "sse":
            return _Stream(_events(sounds), 200, headers, "text/event-stream")
        if first.is_whole:
            headers["Content-Length"] = str(len(first.content))
        return _Stream(_bytes(sounds), 200, headers, MEDIA_TYPES[self.audio_format])
