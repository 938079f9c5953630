"""Fills in the templates, and adds the support code that their output uses."""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import jinja2

import opsmith
from opsmith.diagnostics import Failure
from opsmith.lower.files import File, Output
from opsmith.render.wrapping import wrap_cpp, wrap_python

_TEMPLATES = Path(opsmith.__file__).parent / "templates"
_CPP_SUFFIXES = (".h", ".cpp", ".cu")
_WRAPPERS = dict.fromkeys(_CPP_SUFFIXES, wrap_cpp)
_WRAPPERS |= {".py": wrap_python, ".pyi": wrap_python}
_SUPPORT_SUFFIXES = (*_WRAPPERS, ".cmake")


def render(output: Output) -> dict[str, str]:
    """The text of every output file, by its path in the output folder."""
    modules = _support("python")
    texts = {
        f"python/{name}.py": modules[f"{name}.py"] for name in output.python_support
    }
    for folder in output.cpp_support:
        texts |= _support(folder)
    copied = sorted(texts)
    texts |= {file.path: render_one(file, copied) for file in output.files}
    return {path: _with_banner(path, text) for path, text in texts.items()}


def render_one(file: File, support_files: Sequence[str] = ()) -> str:
    template = _environment().get_template(file.template)
    text = template.render(file.values, support_files=support_files)
    text = _WRAPPERS.get(os.path.splitext(file.path)[1], str)(text)
    return f"{text}\n{file.appendix}" if file.appendix else text


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.tests["matching"] = lambda text, pattern: re.fullmatch(pattern, text)
    return environment


def _support(group: str) -> dict[str, str]:
    folder = _TEMPLATES / "support" / group
    if not folder.is_dir():
        help = "install it from a checkout that has symbolic links"
        raise Failure("this copy of opsmith has no templates", help)
    return {
        file.relative_to(folder).as_posix(): file.read_text(encoding="utf-8")
        for file in folder.rglob("*")
        if file.suffix in _SUPPORT_SUFFIXES
    }


def _with_banner(path: str, text: str) -> str:
    if path.endswith(".json"):
        return f'{{"$comment": "{opsmith.BANNER}",{text.removeprefix("{")}'
    if path.endswith(".md"):
        return f"<!-- {opsmith.BANNER} -->\n{text}"
    mark = "//" if path.endswith(_CPP_SUFFIXES) else "#"
    return f"{mark} {opsmith.BANNER}\n{text}"
