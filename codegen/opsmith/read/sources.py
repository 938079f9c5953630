"""Loads a file as text, in whichever Unicode encoding it was saved."""

import codecs
from pathlib import Path

from opsmith.diagnostics import Failure, Source

MAX_FILE_BYTES = 32 << 20

# UTF-32's marks begin with UTF-16's, so they come first.
_ENCODING_OF_MARK = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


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
    encoding = _encoding(data)
    try:
        return Source(name, data.decode(encoding))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        message = f"{name}:{line}: not {encoding.removesuffix('-sig').upper()} text"
        raise Failure(message, "save the file as UTF-8") from None


def _encoding(data: bytes) -> str:
    for mark, encoding in _ENCODING_OF_MARK:
        if data.startswith(mark):
            return encoding
    # A YAML file starts with an ASCII character, which gives UTF-16 away.
    if data[:2].count(0) == 1:
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8-sig"
