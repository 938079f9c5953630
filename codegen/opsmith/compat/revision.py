"""Reads files as they were at a git ref."""

import io
import os
import shutil
import subprocess
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from opsmith.diagnostics import Failure, Source
from opsmith.read import decode

# git sets these for a hook, and they would override the folder that we name.
_HOOK_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_SETTINGS = ":(glob)**/pyproject.toml"
_ENTRY = r"func[\"']?[[:space:]]*:.*\(.*->|func[\"']?:[[:space:]]*[>|]"


def _git(
    folder: Path, *arguments: str, input: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    environment = {k: v for k, v in os.environ.items() if k not in _HOOK_VARIABLES}
    command = ["git", "-C", str(folder), *arguments]
    try:
        return subprocess.run(
            command, input=input, capture_output=True, env=environment
        )
    except OSError as error:
        help = "install git, or give `--against` a file that exists"
        raise Failure(f"cannot run git: {error.strerror}", help) from None


def _complaint(result: subprocess.CompletedProcess[bytes]) -> str:
    return os.fsdecode(result.stderr).strip().partition("\n")[0]


def tracked_settings_files() -> list[Path]:
    """Those below the current folder; none outside a repository."""
    if not shutil.which("git"):
        return []
    names = _git(Path(), "ls-files", "-z", "--", _SETTINGS).stdout.split(b"\0")
    return [Path(os.fsdecode(name)) for name in names if name]


def is_ref(name: str, folder: Path) -> bool:
    options = "--verify", "--quiet", "--end-of-options"
    has_git = shutil.which("git") is not None
    return has_git and not _git(folder, "rev-parse", *options, name).returncode


class Revision:
    """One commit of the repository that holds `folder`."""

    def __init__(self, ref: str, folder: Path) -> None:
        self.ref = ref
        top = _git(folder, "rev-parse", "--show-toplevel")
        if top.returncode:
            raise Failure(
                f"`{ref}` is not a file, and git cannot look for it: {_complaint(top)}",
                "give `--against` a YAML file, or run in the library's repository",
            )
        self.root = Path(os.fsdecode(top.stdout).removesuffix("\n")).resolve()
        self._commit = self._resolve(f"{ref}^{{commit}}")
        if not self._commit:
            raise self._not_found()

    def _resolve(self, name: str, *options: str) -> str:
        """Empty if git does not know it."""
        options += "--verify", "--quiet", "--end-of-options"
        result = _git(self.root, "rev-parse", *options, name)
        return "" if result.returncode else os.fsdecode(result.stdout).strip()

    @property
    def is_branch(self) -> bool:
        name = self._resolve(self.ref, "--symbolic-full-name")
        return name.startswith(("refs/heads/", "refs/remotes/"))

    @property
    def is_checked_out(self) -> bool:
        return self._commit == self._resolve("HEAD")

    def merge_base(self, other: "Revision") -> "Revision":
        """Where the two parted, under this one's name if it has not moved since."""
        tips = [other._commit]
        if other.is_checked_out:  # The working tree already holds a merge under way.
            tips += filter(None, [self._resolve("MERGE_HEAD")])
        base = self._run("merge-base", self._commit, *tips, allow=1).decode().strip()
        if not base:
            message = f"`{self.ref}` and `{other.ref}` have no commit in common"
            raise self._incomplete(message, f"`{self.ref}^0` is the commit itself")
        return self if base == self._commit else Revision(base[:12], self.root)

    def _not_found(self) -> Failure:
        message = f"`{self.ref}` is neither a file nor a commit that git knows"
        return self._incomplete(
            message, "check the spelling, or run `git fetch --tags`"
        )

    def _incomplete(self, message: str, help: str) -> Failure:
        if self._run("rev-parse", "--is-shallow-repository").strip() == b"true":
            return Failure(
                f"{message}, and this clone is shallow",
                "run `git fetch --unshallow --tags`, and fetch the branch if it is"
                " missing; in GitHub Actions, check out with `fetch-depth: 0`",
            )
        return Failure(message, help)

    def _run(self, *arguments: str, input: bytes = b"", allow: int = 0) -> bytes:
        result = _git(self.root, *arguments, input=input)
        if result.returncode not in (0, allow):
            message = f"git cannot read `{self.ref}`: {_complaint(result)}"
            raise Failure(message, "fetch it again, or compare with a file")
        return result.stdout

    def _inside(self, file: Path) -> str:
        # The file itself may be a link now, and not have been one then.
        path = file.absolute().parent.resolve() / file.name
        if not path.is_relative_to(self.root):
            message = f"{file} is outside the repository that has `{self.ref}`"
            raise Failure(message, "give `--against` a YAML file")
        return path.relative_to(self.root).as_posix()

    def read(self, file: Path) -> Source | None:
        """None if the commit has nothing at that path."""
        path = self._inside(file)
        request = os.fsencode(f"{self._commit}:{path}\n")
        answer = self._run("cat-file", "--batch", "--follow-symlinks", input=request)
        header, _, content = answer.partition(b"\n")
        if header.split()[1:2] == [b"blob"]:
            return decode(f"{self.ref}:{path}", content[:-1])
        # git also calls a file missing when it is only behind a submodule, or lost.
        parts = path.split("/")
        steps = ("/".join(parts[:end]) for end in range(1, len(parts) + 1))
        for step in steps:
            listed = self._run("--literal-pathspecs", "ls-tree", self._commit, step)
            if listed and (step == path or listed.split()[1] == b"commit"):
                message = f"git cannot give the text of {path} at `{self.ref}`"
                raise Failure(message, "fetch it again, or compare with a file")
        return None

    @cached_property
    def files(self) -> list[Path]:
        """All that the commit has, and each submodule as one."""
        names = self._run("ls-tree", "-rz", "--name-only", self._commit).split(b"\0")
        return [self.root / os.fsdecode(name) for name in names if name]

    def copy_files(self, files: Iterable[Path], folder: Path) -> None:
        """A link becomes a copy of its target, if the commit has that."""
        paths = [file.relative_to(self.root) for file in files]
        paths = [p for p in paths if ".." not in p.parts and "\n" not in str(p)]
        request = os.fsencode("".join(f"{self._commit}:{path}\n" for path in paths))
        answers = io.BytesIO(
            self._run("cat-file", "--batch", "--follow-symlinks", input=request)
        )
        for path in paths:
            *kind, size = answers.readline().split()
            if not size.isdigit():
                message = f"git cannot give the text of {path} at `{self.ref}`"
                raise Failure(message, "fetch it again, or compare with a file")
            content = answers.read(int(size) + 1)[:-1]
            if kind[-1] == b"blob":
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)

    @cached_property
    def _earlier_paths(self) -> dict[bytes, bytes]:
        options = "--find-renames", "--diff-filter=R", "--name-status", "-z"
        fields = self._run("diff", *options, self._commit, "--").split(b"\0")
        return dict(zip(fields[2::3], fields[1::3], strict=True))

    def earlier_path(self, file: Path) -> Path | None:
        """Where the file was, if git sees that it has been moved since."""
        path = self._earlier_paths.get(os.fsencode(self._inside(file)))
        return None if path is None else self.root / os.fsdecode(path)

    def _files_with(self, pattern: str, *globs: str) -> list[Path]:
        where = self._commit, "--", *globs
        found = self._run("grep", "-lzE", pattern, *where, allow=1).split(b"\0")
        names = (os.fsdecode(name).partition(":")[2] for name in found if name)
        return [self.root / name for name in names]

    def settings_files(self) -> list[Path]:
        """The commit's files that may hold a library's settings."""
        return self._files_with("opsmith", _SETTINGS)

    def vanished_libraries(self) -> list[Path]:
        """The commit's files of operators that the working tree no longer has."""
        paths = self._files_with(_ENTRY, "*.yaml", "*.yml")
        return [path for path in paths if not path.exists()]
