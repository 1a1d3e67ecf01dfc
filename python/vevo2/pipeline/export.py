"""Writes a model as one GGUF file."""

import logging
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from vevo2.checkpoint import layout
from vevo2.checkpoint.exported import (
    CODES_FILE,
    WHISPER_PREFIX,
    ExportedModel,
    codes_document,
    slot_of,
    write_model,
)
from vevo2.common.arrays import Bytes
from vevo2.common.files import PathLike, check_writable, writing_to
from vevo2.common.threads import in_threads
from vevo2.errors import CheckpointError, OutputError
from vevo2.pipeline.pipeline import Pipeline
from vevo2.runtime.job import Job
from vevo2.stages.whisper_decoder import DOCUMENTS, WhisperDecoder

log = logging.getLogger("vevo2")


def _decoder_documents(decoder: WhisperDecoder) -> dict[str, str]:
    """None of them for a Whisper that has only its encoder's files, which is enough to speak."""
    try:
        return {WHISPER_PREFIX + name: decoder.source.document(name).text for name in DOCUMENTS}
    except CheckpointError as error:
        log.warning("The file will not be able to listen: %s", error)
        return {}


def export(pipeline: Pipeline, path: PathLike, job: Job) -> None:
    source, tokenizer = pipeline.ar.source, pipeline.content_style
    if Path(path).suffix.lower() != ".gguf":
        raise OutputError(f"{os.fspath(path)} must end in .gguf")
    check_writable(path, [source.path] if isinstance(source, ExportedModel) else [])

    job.notify("download", 0)
    pipeline.check_codebooks()
    pipeline.check_prosody_codebook()
    _ = pipeline.ar.repetition_penalty  # no table reads its file
    documents = {name: source.document(name).text for name in layout.DOCUMENTS}
    documents[f"{WHISPER_PREFIX}config.json"] = pipeline.whisper.source.document("config.json").text
    documents[CODES_FILE] = codes_document(tokenizer.fingerprint, tokenizer.whisper_stats)
    stages = [stage for stage in pipeline.stages if not isinstance(stage, WhisperDecoder)]
    if decoder_documents := _decoder_documents(pipeline.whisper_decoder):
        documents |= decoder_documents
        stages.append(pipeline.whisper_decoder)
    tables = {stage: list(stage.entries()) for stage in stages}
    slots = [slot_of(s.name, e, s.storage) for s, entries in tables.items() for e in entries]
    for stage, entries in tables.items():
        stage.reader(entries)  # checks its file now; one that stayed open would stay resident

    with job.stage("export", len(slots)) as advance, writing_to(path) as file:

        def tensors() -> Iterator[Bytes]:
            threads = pipeline.ar.device.threads
            each = (in_threads(s.reader(e), e, threads, job.check) for s, e in tables.items())
            for done, stored in enumerate(chain.from_iterable(each), 1):
                yield stored
                advance(done)

        write_model(Path(file.name), documents, pipeline.storage, slots, tensors())
