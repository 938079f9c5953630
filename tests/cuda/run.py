"""Builds qops with CUDA for this Python's torch, and compares CUDA with the CPU.

It needs no network and no make. Further arguments go to pytest.
"""

import argparse
import os
import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import torch
from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parents[2]

# Unoptimised, for one architecture, and with the glue in a few files, to save time.
ON_HOST = [
    "cmake.build-type=None",
    "cmake.define.OPSMITH_CUDA_ON_HOST=ON",
    "cmake.define.CMAKE_CUDA_ARCHITECTURES=80-real",
    "cmake.define.CMAKE_CUDA_FLAGS=-O1",
    "cmake.define.CMAKE_UNITY_BUILD=ON",
    "cmake.define.CMAKE_UNITY_BUILD_BATCH_SIZE=16",
]
# A worker that a test has crashed, hung or left without CUDA is replaced.
ISOLATED = "-n1", "--max-worker-restart=30", "--timeout=120", "--timeout-method=thread"


def missing_packages():
    lines = Path(__file__).with_name("requirements.txt").read_text().splitlines()
    names = [Requirement(line).name for line in lines if not line.startswith("#")]
    return [name for name in names if not any(metadata.distributions(name=name))]


def python(*arguments):
    command = sys.executable, "-m", *arguments
    return subprocess.run(command, cwd=ROOT).returncode


def build(folder, settings):
    shutil.rmtree(folder / "site", ignore_errors=True)
    settings = [
        f"build-dir={folder}/qops",
        "build.tool-args=-k0",
        "cmake.define.OPSMITH_CUDA=ON",
        "cmake.define.QOPS_COUNT_CUDNN_CALLS=ON",
        *settings,
    ]
    return python(
        *("pip", "install", "--quiet", "--no-index", "--no-deps", "./python"),
        *("--no-build-isolation", f"--target={folder}/site"),
        *(f"--config-settings={setting}" for setting in settings),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("place", choices=["gpu", "host"], help="where the kernels run")
    options, for_pytest = parser.parse_known_args()
    on_gpu = options.place == "gpu"
    if missing := missing_packages():
        return f"these packages are missing: {', '.join(missing)}"
    if on_gpu and not torch.cuda.is_available():
        return "torch finds no GPU"

    folder = ROOT / "build" / ("gpu" if on_gpu else "cuda")
    if build(folder, [] if on_gpu else ON_HOST):
        return "the build failed"
    paths = folder / "site", ROOT / "codegen", os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, paths)))
    os.environ["QOPS_TEST_CUDA"] = options.place
    if not on_gpu:
        return python("pytest", "tests/cuda", *for_pytest)
    tested = python("pytest", "tests/cuda", *ISOLATED, *for_pytest)
    return python("bench.gpu") or tested


if __name__ == "__main__":
    sys.exit(main())
