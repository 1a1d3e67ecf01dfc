"""Which files in the output folder the batch made, and from what."""

import hashlib
import json
import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock
import xxhash

from vevo2.errors import OutputError, one_line
from vevo2.files import PARTIAL_SUFFIX, writing_to

NAME, FORMAT_VERSION = ".vevo2-batch.jsonl", 1


def checksum_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


class Record:
    """A line is added before its file appears, so a kill at any point leaves no file unlisted."""

    def __init__(self, folder: Path) -> None:
        if folder.exists() and not folder.is_dir():
            raise OutputError(f"{folder} is not a folder")
        self.folder, self._path = folder, folder / NAME
        self._fingerprints: dict[tuple[str, str], str] = {}  # by output and checksum
        self._adding = threading.Lock()
        self._read()

    def _read(self) -> None:
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            try:
                entry = json.loads(line)
                if entry["version"] > FORMAT_VERSION:
                    raise OutputError(f"{self._path} is from a newer vevo2: upgrade to go on")
                self._fingerprints[entry["output"], entry["checksum"]] = entry["fingerprint"]
            except (ValueError, KeyError, TypeError):
                continue  # cut short by a kill, so its file was never written

    def fingerprint_of(self, output: str) -> str | None:
        """Of the job that made the file; None if there is no file. Refuses anyone else's."""
        path = self.folder / output
        if not os.path.lexists(path):
            return None
        if path.is_file() and (found := self._fingerprints.get((output, checksum_of(path)))):
            return found
        raise OutputError(f"{path} is not as this batch left it, or not its own: move or remove it")

    @contextmanager
    def open(self, outputs: Iterable[str]) -> Iterator[None]:
        """Takes the folder for this process, and clears what a killed one was writing."""
        lock = filelock.FileLock(self._path.with_suffix(".lock"), blocking=False)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise OutputError(f"another batch is writing to {self.folder}") from None
        except OSError as error:
            raise OutputError(f"{self.folder} cannot be written: {one_line(error)}") from error
        try:
            self._remove_partial_files([self.folder / output for output in outputs])
            yield
        finally:
            lock.release()

    def _remove_partial_files(self, outputs: list[Path]) -> None:
        beginnings = {output.with_name(f".{output.name[:50]}") for output in outputs}
        for folder in {output.parent for output in outputs}:
            for partial in folder.glob(f".*.????????{PARTIAL_SUFFIX}"):
                if partial.with_suffix("").with_suffix("") in beginnings:
                    partial.unlink()

    def write(self, output: str, content: bytes, fingerprint: str, **facts: object) -> None:
        self.fingerprint_of(output)  # a file may have appeared since the check
        entry = {"version": FORMAT_VERSION, "output": output, **facts}
        entry |= {"fingerprint": fingerprint, "checksum": xxhash.xxh3_128_hexdigest(content)}
        path = self.folder / output
        try:
            with self._adding, self._path.open("a+b") as file:
                file.seek(max(0, file.tell() - 1))
                if file.read() not in (b"", b"\n"):
                    file.write(b"\n")
                file.write(json.dumps(entry).encode() + b"\n")
                file.flush()
                os.fsync(file.fileno())
            path.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise OutputError(f"{path} cannot be written: {one_line(error)}") from error
        with writing_to(path) as result:
            result.write(content)
