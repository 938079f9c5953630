"""The library's C++ files: which there are, and which one an `#include` means."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from opsmith import BANNER
from opsmith.diagnostics import Failure, Source
from opsmith.importing.cpp.tokens import Token, lines_of, texts

SOURCE_SUFFIXES = (".cpp", ".cc", ".cxx", ".c++", ".cu", ".hip", ".sycl", ".mm")
HEADER_SUFFIXES = (".h", ".hpp", ".hh", ".hxx", ".cuh")


@dataclass(frozen=True, eq=False)
class File:
    path: Path
    source: Source
    pieces: list[list[Token]]
    """Each is a directive, or all that lies between two. An include guard is gone."""
    is_guarded: bool

    @property
    def is_header(self) -> bool:
        return self.path.suffix not in SOURCE_SUFFIXES


class Files:
    def __init__(self, named: Sequence[Path], folders: Sequence[Path]) -> None:
        paths = dict.fromkeys(path for name in named for path in _under(name))
        self.named = sorted(paths, key=lambda path: path.suffix in HEADER_SUFFIXES)
        self._folders = [*folders, *(p if p.is_dir() else p.parent for p in named)]
        self._loaded: dict[Path, File] = {}
        self._roots: dict[File, Path] = {}

    def load(self, path: Path) -> File:
        identity = Path(os.path.realpath(path))
        if identity not in self._loaded:
            self._loaded[identity] = _read(Path(os.path.normpath(path)))
        return self._loaded[identity]

    def included(self, name: str, by: File) -> File | None:
        """None for a header that is not the library's, such as one of torch."""
        for folder in (by.path.parent, *self._folders):
            if os.path.isfile(folder / name):
                return self.load(folder / name)
        # The build's include folders are unknown, but may lie in what was named.
        parts = Path(name).parts
        fitting = [path for path in self.named if path.parts[-len(parts) :] == parts]
        if len(fitting) != 1:
            return None
        file = self.load(fitting[0])
        self._roots.setdefault(file, fitting[0].parents[len(parts) - 1])
        return file

    def spelling(self, header: File) -> tuple[Path, str]:
        """An include folder, and the header's name from there."""
        path = Path(os.path.abspath(header.path))
        folders = [self._roots[header]] if header in self._roots else self._folders
        holders = (f for f in folders if path.is_relative_to(os.path.abspath(f)))
        folder = next(holders, header.path.parent)
        return folder, path.relative_to(os.path.abspath(folder)).as_posix()


def _under(named: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise _unreadable(Path(error.filename), error)

    if not named.is_dir():
        yield named
        return
    for folder, folders, names in os.walk(named, onerror=refuse):
        folders[:] = sorted(f for f in folders if not _is_foreign(Path(folder, f)))
        paths = (Path(folder, name) for name in sorted(names))
        yield from (p for p in paths if p.suffix in SOURCE_SUFFIXES + HEADER_SUFFIXES)


def _is_foreign(folder: Path) -> bool:
    """Hidden folders, Python environments and CMake's build trees hold copies."""
    marks = "pyvenv.cfg", "CMakeCache.txt"
    return folder.name.startswith(".") or any(os.path.exists(folder / m) for m in marks)


def _unreadable(path: Path, error: OSError) -> Failure:
    help = "name only files and folders that can be read"
    return Failure(f"cannot read {path}: {error.strerror}", help)


def _read(path: Path) -> File:
    try:
        data = path.read_bytes()
    except OSError as error:
        raise _unreadable(path, error) from None
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    text = data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    # What opsmith wrote is in a YAML already.
    source = Source(str(path), "" if text.startswith(f"// {BANNER}") else text)
    pieces: list[list[Token]] = []
    for is_directive, lines in groupby(lines_of(source), lambda t: t[0].text == "#"):
        if is_directive:
            pieces += lines
        else:
            pieces.append([token for line in lines for token in line])
    kept = [piece for piece in pieces if texts(piece[:3]) != ["#", "pragma", "once"]]
    if _has_guard(kept):
        kept = kept[2:-1]
    return File(path, source, kept, is_guarded=len(kept) < len(pieces))


def _has_guard(pieces: list[list[Token]]) -> bool:
    match [texts(piece[:4]) for piece in pieces[:2]]:
        case [["#", "ifndef", name], ["#", "define", same, *_]] if name == same:
            depth = 0
            for index, piece in enumerate(pieces):
                word = piece[1].text if piece[0].text == "#" and piece[1:] else ""
                depth += word.startswith("if") - (word == "endif")
                if depth == 0 or (depth == 1 and word.startswith("el")):
                    return word == "endif" and 2 < index == len(pieces) - 1
    return False
