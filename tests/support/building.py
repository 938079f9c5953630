"""Compiles generated code."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import zlib
from pathlib import Path

import torch

from support.paths import ROOT

# Kept between runs, so that only what changed is compiled again.
_ENVIRONMENT = zlib.crc32(f"{sys.prefix} {torch.__version__}".encode())
CACHE = ROOT / "build" / f"tests-{_ENVIRONMENT}"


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
    """One pass of the compiler over all of `sources`, which produces no code."""
    includes = "".join(f'#include "{source}"\n' for source in sources)
    headers = Path(torch.__file__).parent / "include"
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
        headers,
    )
    run(
        *shlex.split(os.environ.get("CXX", "c++")), *flags, "-xc++", "-", input=includes
    )
