"""Finds the files of the two versions that `compat` compares."""

import argparse
import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from opsmith.cli import project
from opsmith.compat.revision import Revision
from opsmith.diagnostics import Failure, Source
from opsmith.read import load
from opsmith.settings import Settings, find_settings, recorded_settings


@dataclass(frozen=True)
class Version:
    sources: list[Source]
    namespace: str | None = None


def to_compare(
    arguments: argparse.Namespace, settings: Settings
) -> tuple[Version, Version]:
    """The baseline, and the current version."""
    current = Version([load(path) for path in settings.yaml], settings.namespace)
    names = list(dict.fromkeys(arguments.against))
    absent = [name for name in names if not _is_file(name)]
    if not absent:
        return Version([load(Path(name)) for name in names]), current
    if len(names) > 1:
        help = "give `--against` one git ref, or files that exist"
        raise Failure(f"`{absent[0]}` is not a file", help)
    # Files named on the command line may be only a part of the library.
    is_whole = not arguments.yaml or _resolved(settings.yaml) == _resolved(
        project.nearest_settings(arguments).yaml
    )
    folder = settings.yaml[0].parent
    start, dots, end = names[0].partition("...")
    revision = Revision(start or "HEAD" * bool(dots), folder)
    if dots or revision.is_branch:
        tip = Revision(end or "HEAD", folder)
        revision = revision.merge_base(tip)
        if not tip.is_checked_out:
            at_tip = _version_at(tip, settings, is_whole)
            current = Version(at_tip.sources, arguments.namespace or at_tip.namespace)
    return _version_at(revision, settings, is_whole), current


def _is_file(name: str) -> bool:
    # A folder may share its name with a branch.
    return os.path.exists(name) and not os.path.isdir(name)


def _resolved(paths: Sequence[Path]) -> set[Path]:
    return {path.resolve() for path in paths}


def _version_at(revision: Revision, settings: Settings, is_whole: bool) -> Version:
    recorded = _settings_at(revision, settings)
    paths = recorded.yaml if recorded and is_whole else settings.yaml
    found = {path: _file_at(revision, path) for path in paths}
    absent = [path for path, file in found.items() if file is None]
    files = dict(filter(None, found.values()))
    # With no settings to list them, the old files may be more than today's.
    if absent or (is_whole and not recorded):
        unread = _resolved(revision.vanished_libraries()) - _resolved([*files])
        if unread:
            lacks = os.path.relpath(absent[0]) if absent else "settings for the library"
            raise Failure(
                f"`{revision.ref}` has no {lacks}, but has operators in"
                f" {os.path.relpath(min(unread))}",
                "if that file was moved, `git add` it, or give `--against` a copy",
            )
    for path in absent:
        absence = f"`{revision.ref}` has no {os.path.relpath(path)}"
        project.note(f"{absence} yet, so its operators are all new")
    return Version([*files.values()], recorded.namespace if recorded else None)


def _file_at(revision: Revision, path: Path) -> tuple[Path, Source] | None:
    """Where it was, and its text."""
    if source := revision.read(path):
        return path, source
    earlier = revision.earlier_path(path)
    source = revision.read(earlier) if earlier else None
    return (earlier, source) if earlier and source else None


def _settings_at(revision: Revision, settings: Settings) -> Settings | None:
    """Those of the same library, wherever its folder was."""

    def read(file: Path | None) -> Settings | None:
        if file is None or not file.is_relative_to(revision.root):
            return None
        source = revision.read(file)
        return recorded_settings(file, source) if source else None

    folder = (settings.file or settings.yaml[0]).parent.resolve()
    own = folder / "pyproject.toml"
    if recorded := read(own):
        return recorded
    files = filter(None, (_file_at(revision, path) for path in settings.yaml))
    ours = _resolved([path for path, _ in files])
    for file in revision.settings_files():
        # Another library's, or a template of one, need not be readable.
        with contextlib.suppress(Failure):
            if (recorded := read(file)) and ours & _resolved(recorded.yaml):
                return recorded
    renamed = revision.earlier_path(own) if own.is_relative_to(revision.root) else None
    above = (parent / own.name for parent in folder.parents)
    for place in filter(None, (renamed, *above)):
        # Settings that are still in their place are another library's.
        if (recorded := read(place)) and not _has_settings(place):
            return recorded
    return None


def _has_settings(file: Path) -> bool:
    nearest = find_settings(file.parent).file
    return nearest is not None and nearest.resolve() == file.resolve()
