"""Finds the files of the two versions that `compat` compares."""

import argparse
import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opsmith.cli import cpp_flags, project
from opsmith.cli.cpp_versions import Imported, at_revision, in_working_tree, is_cpp
from opsmith.compat.revision import Revision, is_ref
from opsmith.diagnostics import Failure, Source, Span
from opsmith.importing.cpp.options import Options
from opsmith.read import load
from opsmith.settings import Settings, find_settings, recorded_settings

# The namespace in quoted calls, when none is set.
ANY_NAMESPACE = "ns"


@dataclass(frozen=True)
class Version:
    yaml: list[Source]
    namespace: str | None = None
    cpp: Imported | None = None

    @property
    def sources(self) -> list[Source]:
        return [*self.yaml, self.cpp.source] if self.cpp else self.yaml

    def original(self, span: Span) -> Span:
        """The place in the C++, for one in what was imported from it."""
        is_imported = self.cpp and span.source is self.cpp.source
        return self.cpp.places[span.line - 1] if self.cpp and is_imported else span


@dataclass(frozen=True)
class _Library:
    """As the command line names it."""

    arguments: argparse.Namespace
    settings: Settings
    """With only the YAML files."""
    cpp: list[Path]
    options: Options

    def on_disk(self, paths: Sequence[Path]) -> Version:
        cpp, own = [*filter(is_cpp, paths)], self.settings.namespace or ANY_NAMESPACE
        imported = in_working_tree(cpp, self.options, own) if cpp else None
        return Version([load(path) for path in paths if path not in cpp], cpp=imported)

    def now(self, baseline: Revision | None = None) -> Version:
        """What the baseline has may have been deleted since."""
        cpp = (p for p in self.cpp if p.exists() or not _files_in(baseline, p))
        version = self.on_disk([*self.settings.yaml, *cpp])
        return replace(version, namespace=self.settings.namespace)

    def at(self, revision: Revision) -> Version:
        arguments, settings, version = self.arguments, self.settings, Version([])
        if settings.yaml:
            # Files named on the command line may be only a part of the library.
            is_whole = not arguments.yaml or _resolved(settings.yaml) == _resolved(
                project.nearest_settings(arguments).yaml
            )
            version = _version_at(revision, settings, is_whole)
        if not self.cpp:
            return version
        own = arguments.namespace or version.namespace or settings.namespace
        paths = _cpp_at(revision, self.cpp)
        imported = at_revision(revision, paths, self.options, own or ANY_NAMESPACE)
        return replace(version, cpp=imported)


def to_compare(
    arguments: argparse.Namespace, settings: Settings
) -> tuple[Version, Version]:
    """The baseline, and the current version."""
    cpp = [path for path in arguments.yaml if is_cpp(path)]
    yaml = tuple(path for path in settings.yaml if path not in cpp)
    folder = _folder_of(settings.yaml[0])
    names = list(dict.fromkeys(arguments.against))
    # A folder may share its name with a branch.
    refs = [
        name
        for name in names
        if not os.path.exists(name)
        or (os.path.isdir(name) and (not cpp or is_ref(name, folder)))
    ]
    old_paths = [] if refs else [*map(Path, names)]
    options = cpp_flags.options(arguments, [*cpp, *filter(is_cpp, old_paths)])
    library = _Library(arguments, replace(settings, yaml=yaml), cpp, options)
    if not refs:
        return library.on_disk(old_paths), library.now()
    if len(names) > 1:
        help = "give `--against` one git ref, or files that exist"
        raise Failure(f"`{refs[0]}` is not a file", help)
    start, dots, end = names[0].partition("...")
    revision = Revision(start or "HEAD" * bool(dots), folder)
    if dots or revision.is_branch:
        tip = Revision(end or "HEAD", folder)
        revision = revision.merge_base(tip)
        if not tip.is_checked_out:
            at_tip = library.at(tip)
            namespace = arguments.namespace or at_tip.namespace
            return library.at(revision), replace(at_tip, namespace=namespace)
    current = library.now(revision)
    return library.at(revision), current


def _folder_of(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if each.is_dir())


def _files_in(revision: Revision | None, path: Path) -> list[Path]:
    whole, files = path.resolve(), revision.files if revision else []
    return [file for file in files if file.is_relative_to(whole)]


def _cpp_at(revision: Revision, paths: Sequence[Path]) -> list[Path]:
    """Refuses where the ref may have operators that would not be read."""
    found = []
    for path in paths:
        files = _files_in(revision, path)
        if files and (files != [path.resolve()] or path.suffix):
            found.append(path)
        elif path.is_file() and (earlier := revision.earlier_path(path)):
            found.append(earlier)
        elif files or not path.resolve().is_relative_to(revision.root):
            message = f"git cannot give the sources in {path} at `{revision.ref}`"
            raise Failure(message, "give `--against` a folder with the old ones")
        else:
            project.note(f"`{revision.ref}` has no {path}")
    return found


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
