"""Start a library: a small, complete one, named after its folder."""

import argparse
import importlib.metadata
import json
import keyword
import os
import re
import shutil
import sys
from pathlib import Path

from opsmith.cli import generate, project
from opsmith.diagnostics import Failure
from opsmith.schema.names import is_cpp_identifier
from opsmith.settings import ABIS, Settings

_TEMPLATE_OF_FILE = {
    "native_functions.yaml": "native_functions.yaml",
    "csrc/scaled_sum.cpp": "kernel.cpp",
    "src/{name}/__init__.py": "package.py",
    "tests/test_scaled_sum.py": "test.py",
    "CMakeLists.txt": "CMakeLists.txt",
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    ".github/workflows/ci.yml": "ci.yml",
    ".gitignore": "gitignore",
    ".gitattributes": "gitattributes",
}
# As a package, or as a namespace of C++ or of torch.ops.
_TAKEN = {
    *("at", "aten", "c10", "opsmith", "prim", "prims", "std", "torch"),
    *("numpy", "pytest", *sys.stdlib_module_names),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="new, or empty")
    help = "the libtorch interface to target"
    parser.add_argument("--abi", choices=ABIS, default=str(Settings.abi), help=help)


def run(arguments: argparse.Namespace) -> int:
    folder = Path(os.path.abspath(arguments.folder))
    try:
        if os.path.lexists(folder) and any(folder.iterdir()):
            help = "name a new folder; `opsmith import` reads a library that exists"
            raise Failure(f"{arguments.folder} is not empty", help)
        name = _name(folder.name)
        _fill(folder, _files(name, arguments.abi))
    except OSError as error:
        message = f"cannot use {arguments.folder}: {error.strerror}"
        raise Failure(message, "name a folder that can be written") from None
    print(f"{arguments.folder}: the library `{name}`; its README says how to build it")
    return project.FINE


def _name(folder_name: str) -> str:
    name = folder_name.replace("-", "_")
    is_plain = re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", name, re.ASCII)
    if not is_plain or keyword.iskeyword(name) or not is_cpp_identifier(name):
        help = "use letters, with digits, `_` and `-` between them, and no keyword"
        raise Failure(f"`{folder_name}` cannot name a package and a namespace", help)
    if name in _TAKEN:
        message = f"the name `{name}` is taken by Python, C++ or torch"
        raise Failure(message, "the library is named after its folder: choose another")
    return name


def _own_requirement() -> str:
    """What installs this very opsmith on another machine; empty if that is unknown."""
    found = importlib.metadata.distributions(name="opsmith")
    record = next((each.read_text("direct_url.json") for each in found), None)
    origin = json.loads(record or "{}")
    if "vcs_info" not in origin or origin["url"].startswith("file:"):
        return ""
    commit = origin["vcs_info"]
    return f"{commit['vcs']}+{origin['url']}@{commit['commit_id']}"


def _files(name: str, abi: str) -> dict[str, str]:
    # Imported here so that the other commands do not wait for Jinja.
    from opsmith.lower.files import File
    from opsmith.render import render_one

    is_stable = abi == "stable"
    values: dict[str, object] = {
        "name": name,
        "abi": abi,
        "is_stable": is_stable,
        "torch": "torch>=2.10" if is_stable else "torch",
        "opsmith": json.dumps(_own_requirement()),
    }
    files = [
        File(path.format(name=name), f"init/{template}.j2", values)
        for path, template in _TEMPLATE_OF_FILE.items()
    ]
    return {f"src/{name}/py.typed": ""} | {f.path: render_one(f) for f in files}


def _fill(folder: Path, files: dict[str, str]) -> None:
    """A failure leaves the folder as it was, so that the command can be run again."""
    was_there = folder.exists()
    try:
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
        parser = argparse.ArgumentParser()
        generate.add_arguments(parser)
        if generate.run(parser.parse_args([str(folder / Settings.yaml[0])])):
            raise Failure(f"cannot generate {folder}", "choose another name")
    except BaseException:
        for made in folder.iterdir() if was_there else filter(Path.exists, [folder]):
            (shutil.rmtree if made.is_dir() else os.unlink)(made)
        raise
