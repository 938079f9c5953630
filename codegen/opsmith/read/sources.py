"""Loads a file as text, in whichever Unicode encoding it was saved."""

import json
from pathlib import Path

from opsmith.diagnostics import Failure, Source

MAX_FILE_BYTES = 32 << 20


def load(path: Path) -> Source:
    try:
        with path.open("rb") as file:
            return decode(str(path), file.read(MAX_FILE_BYTES + 1))
    except OSError as error:
        help = "name the library's YAML file, or run in the folder that holds it"
        raise Failure(f"cannot read {path}: {error.strerror}", help) from None


def decode(name: str, data: bytes) -> Source:
    if len(data) > MAX_FILE_BYTES:
        message = f"{name} is larger than {MAX_FILE_BYTES >> 20} MiB"
        raise Failure(message, "split it into several files")
    encoding = json.detect_encoding(data)  # YAML has the same rule as JSON.
    try:
        return Source(name, data.decode(encoding))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = f"{name}:{line}: not {encoding.removesuffix('-sig').upper()} text"
        raise Failure(message, "save the file as UTF-8") from None
