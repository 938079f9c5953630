"""Compiles generated code."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zlib
from pathlib import Path

import torch

from support.paths import ROOT

COMPILER = shlex.split(os.environ.get("CXX", "c++"))
# Kept between runs, so that only what changed is compiled again.
_ENVIRONMENT = zlib.crc32(f"{sys.prefix} {torch.__version__} {COMPILER}".encode())
CACHE = ROOT / "build" / f"tests-{_ENVIRONMENT}"

TORCH_HEADERS = Path(torch.__file__).parent / "include"


def run(*command, **options):
    scripts = sysconfig.get_path("scripts")
    options.setdefault("env", os.environ | {"PATH": f"{scripts}:{os.environ['PATH']}"})
    done = subprocess.run(
        [*map(str, command)], capture_output=True, text=True, **options
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-20000:]
    return done.stdout


def build_package(source):
    """Generates and builds a library; gives the folder to import it from."""
    folder = CACHE / source.name
    generated, tree, site = folder / "generated", folder / "cmake", folder / "site"
    run(sys.executable, "-m", "opsmith", "generate", "--out", generated, cwd=source)
    if not (tree / "build.ninja").exists():
        options = f"-DPython_EXECUTABLE={sys.executable}", f"-DGENERATED={generated}"
        run("cmake", "-G", "Ninja", "-S", source, "-B", tree, *options)
    run("cmake", "--build", tree, "--parallel", os.cpu_count())
    shutil.rmtree(site, ignore_errors=True)
    run("cmake", "--install", tree, "--prefix", site)
    return site


def check_syntax(generated, sources):
    """One pass of the compiler over `sources` and what they share, making no code."""
    shared = (generated / "src" / name for name in ("types.cpp", "helpers.cpp"))
    sources = [*sources, *filter(Path.exists, shared)]
    includes = "".join(f'#include "{source}"\n' for source in sources)
    listed = json.loads((generated / "sources.json").read_text())
    flags = (
        *listed["extra_compile_args"],
        *(f"-D{name}={value}" for name, value in listed["define_macros"]),
        "-fsyntax-only",
        "-I",
        generated / "include",
        "-I",
        generated.parent,
        "-isystem",
        TORCH_HEADERS,
    )
    run(*COMPILER, *flags, "-xc++", "-", input=includes)


def included_headers(*names):
    """All of torch's that including these brings in."""
    folders = [TORCH_HEADERS, TORCH_HEADERS / "torch/csrc/api/include"]
    folders.append(sysconfig.get_path("include"))
    includes = "".join(f"#include <{name}>\n" for name in names)
    flags = "-std=c++20", "-M", "-MG", *(f"-I{folder}" for folder in folders)
    listed = run(*COMPILER, *flags, "-xc++", "-", input=includes)
    return set(re.findall(rf"{re.escape(str(TORCH_HEADERS))}/(\S+)", listed))
