"""Gives `compat` the operators of C++ sources, in the working tree or at a git ref."""

import json
import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opsmith.compat.revision import Revision
from opsmith.diagnostics import Report, Severity, Source, Span
from opsmith.importing import writing
from opsmith.importing.cpp import read_cpp
from opsmith.importing.cpp.files import HEADER_SUFFIXES, SOURCE_SUFFIXES
from opsmith.importing.cpp.options import Options
from opsmith.importing.entries import make_entries
from opsmith.importing.found import Found, Place
from opsmith.importing.namespaces import settle_namespaces
from opsmith.read import read_library

_INCLUDED_SUFFIXES = (*HEADER_SUFFIXES, ".inc", ".inl", ".ipp", ".tpp", ".def")


@dataclass(frozen=True)
class Imported:
    """A YAML with an entry or a comment on each line."""

    source: Source
    places: Sequence[Span]
    """Where each line is from."""


def is_cpp(path: Path) -> bool:
    """A folder, even one that is gone, or a C++ file."""
    is_folder = path.is_dir() or not (path.suffix or path.exists())
    return is_folder or path.suffix in SOURCE_SUFFIXES + HEADER_SUFFIXES


def in_working_tree(
    paths: Sequence[Path], options: Options, namespace: str
) -> Imported:
    return _imported(paths, options, namespace, str)


def at_revision(
    revision: Revision, paths: Sequence[Path], options: Options, namespace: str
) -> Imported:
    named = [path.resolve() for path in paths]

    def is_needed(file: Path) -> bool:
        is_named = any(map(file.is_relative_to, named))
        return file.suffix in _INCLUDED_SUFFIXES + SOURCE_SUFFIXES * is_named

    with tempfile.TemporaryDirectory() as folder:

        def copy_of(path: Path) -> Path:
            path, root = path.resolve(), revision.root
            return (
                folder / path.relative_to(root) if path.is_relative_to(root) else path
            )

        def name_of(name: str) -> str:
            return name.replace(folder + os.sep, f"{revision.ref}:", 1)

        revision.copy_files(filter(is_needed, revision.files), Path(folder))
        copies = [copy for copy in map(copy_of, paths) if copy.exists()]
        folders = [*map(copy_of, options.include_folders)]
        options = replace(options, include_folders=folders)
        return _imported(copies, options, namespace, name_of)


def _imported(
    paths: Sequence[Path],
    options: Options,
    namespace: str,
    name_of: Callable[[str], str],
) -> Imported:
    def check(source: Source, report: Report) -> None:
        read_library([source], namespace, report)

    def named(place: Place) -> Span:
        assert isinstance(place, Span)
        return place._replace(
            source=replace(place.source, name=name_of(place.source.name))
        )

    found = Found()
    read_cpp(paths, replace(options, keeps_kernels=True), found)
    # Callers see that a key has a kernel, and not which.
    found.implementations = [
        replace(k, function="kernel") for k in found.implementations
    ]
    entries, problems = make_entries(settle_namespaces(found, namespace), namespace)
    entries, refusals = writing.accepted(entries, check)
    lost = [
        p for p in dict.fromkeys(problems + refusals) if p.severity is Severity.ERROR
    ]
    lines = [f"- {json.dumps(e.keys, ensure_ascii=False)}" for e in entries]
    lines += [f"# Not imported: :1: {writing.said(problem)}" for problem in lost]
    places = [*(entry.places[0] for entry in entries), *(p.place for p in lost)]
    text = "\n".join([*lines, "" if entries else "[]"])
    return Imported(Source("the C++ sources", text), [*map(named, places)])
