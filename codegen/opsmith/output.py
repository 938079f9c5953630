"""Brings an output folder up to date, wholly or not at all.

A file is ours to remove only if the manifest lists it and it still has the banner: a
user's copy of a generated file has only the second, a replacement only the first.
"""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from opsmith import BANNER
from opsmith.diagnostics import Failure

MANIFEST = "opsmith-manifest.txt"


@dataclass(frozen=True)
class Plan:
    folder: Path
    writes: dict[str, bytes]
    removals: list[str]
    obstacles: list[str]
    """The writes that would replace a file that is not ours."""


def plan(folder: Path, files: Mapping[str, str]) -> Plan:
    """What must change for `folder` to hold `files`. Reads, and writes nothing."""
    manifest = "".join(f"{line}\n" for line in (f"# {BANNER}", *sorted(files)))
    writes, obstacles = {}, []
    try:
        for path, text in {**files, MANIFEST: manifest}.items():
            wanted, present = text.encode(), _read(folder / path)
            if present is not None and not _has_banner(present):
                obstacles.append(path)
            # git may have checked the file out with other line ends.
            if present is None or present.replace(b"\r\n", b"\n") != wanted:
                writes[path] = wanted
        listed = (_read(folder / MANIFEST) or b"").decode(errors="replace").splitlines()
        gone = sorted(set(listed[1:]) - files.keys() - {MANIFEST})
        removals = [path for path in gone if _is_ours(folder, path)]
        return Plan(folder, writes, removals, obstacles)
    except OSError as error:
        raise _failure(folder, error) from None


def _read(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return None


def _has_banner(content: bytes) -> bool:
    return BANNER.encode() in content.partition(b"\n")[0]


def _is_ours(folder: Path, path: str) -> bool:
    if "\0" in path:
        return False
    file = folder / path
    is_inside = file.resolve().is_relative_to(folder.resolve())
    return is_inside and file.is_file() and _has_banner(file.read_bytes())


def apply(plan: Plan) -> None:
    if plan.obstacles:
        file = plan.folder / plan.obstacles[0]
        message = f"{file} is in the way, and opsmith did not write it"
        raise Failure(message, "move it, or choose another folder with --out")
    if not plan.writes and not plan.removals:
        return
    try:
        plan.folder.mkdir(parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(prefix=".opsmith-", dir=plan.folder))
        try:
            _swap(plan, staging)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
            _prune(plan)
    except OSError as error:
        raise _failure(plan.folder, error) from None


def _swap(plan: Plan, staging: Path) -> None:
    """Writes everything aside first, so that only renames touch the old output."""
    moves: list[tuple[Path, Path]] = []
    for number, path in enumerate([*plan.writes, *plan.removals]):
        file = plan.folder / path
        if os.path.lexists(file):
            moves.append((file, staging / f"{number}.old"))
        if path in plan.writes:
            (new := staging / str(number)).write_bytes(plan.writes[path])
            moves.append((new, file))
    for parent in {PurePosixPath(path).parent for path in plan.writes}:
        (plan.folder / parent).mkdir(parents=True, exist_ok=True)
    started = 0
    try:
        for source, target in moves:
            started += 1
            os.replace(source, target)
    except BaseException:
        for source, target in reversed(moves[:started]):
            if not os.path.lexists(source):
                os.rename(target, source)
        raise


def _prune(plan: Plan) -> None:
    """Removes the folders that this run left empty."""
    paths = map(PurePosixPath, [*plan.writes, *plan.removals])
    folders = {parent for path in paths for parent in path.parents[:-1]}
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            (plan.folder / folder).rmdir()


def _failure(folder: Path, error: OSError) -> Failure:
    message = f"cannot update {error.filename or folder}: {error.strerror}"
    return Failure(message, "the old output is unchanged; mend that and run again")
