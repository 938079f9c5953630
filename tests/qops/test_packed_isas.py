"""The operators on packed weights, on the instruction set that is not the default."""

import os
import subprocess
import sys

import torch

import qops
from support.paths import ROOT
from support.recurrent import LAYERS, Quantized, random_state

RUN_SAVED_CALLS = """
import sys, torch, qops
calls = torch.load(sys.argv[1])
torch.save([getattr(qops, name)(*arguments) for name, arguments in calls], sys.argv[1])
"""


def run_portable(*arguments):
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"QOPS_ISA": "portable"},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_portable_kernels_pass_the_same_tests():
    names = "linear", "packed_weight", "recurrent"
    files = [f"tests/qops/test_{name}.py" for name in names]
    run_portable("-m", "pytest", "-q", "-p", "no:cacheprovider", *files)


def test_int8_layers_packed_here_give_the_same_bits_there(tmp_path):
    calls = []
    for kind, make in LAYERS.items():
        layer = make(13, 37, 2, bidirectional=True)
        arguments = Quantized(kind, layer).arguments(
            torch.randn(50, 5, 13), random_state(layer, 5)
        )
        calls.append((f"quantized_{kind}", arguments))
    torch.save(calls, tmp_path / "calls.pt")

    run_portable("-c", RUN_SAVED_CALLS, tmp_path / "calls.pt")

    expected = [getattr(qops, name)(*arguments) for name, arguments in calls]
    torch.testing.assert_close(
        torch.load(tmp_path / "calls.pt"), expected, rtol=0, atol=0
    )
