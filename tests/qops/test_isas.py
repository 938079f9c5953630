"""The operators on the instruction sets that are not the default."""

import os
import subprocess
import sys

import pytest
import torch

import qops
from support.isas import IMPLIED
from support.paths import ROOT
from support.recurrent import LAYERS, Quantized, random_state

# tests/kernels has the ones that this processor lacks.
other_isas = pytest.mark.parametrize("isa", IMPLIED[qops.cpu_capability()])

RUN_SAVED_CALLS = """
import sys, torch, qops
calls = torch.load(sys.argv[1])
torch.save([getattr(qops, name)(*arguments) for name, arguments in calls], sys.argv[1])
"""


def run_on(isa, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments],
        env=os.environ | {"QOPS_ISA": isa},
        cwd=ROOT,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr


@other_isas
def test_the_other_kernels_pass_the_same_tests(isa):
    names = [
        "linear",
        "int4",
        "linear_16_bits",
        "packed_weight",
        "recurrent",
        "embedding",
        "bounds",
        "conv",
        "fused_loops",
    ]
    if isa == "portable":  # the other two share these kernels
        names += "add", "quantize", "per_channel", "choose_qparams", "pool"
    files = [f"tests/qops/test_{name}.py" for name in names]
    run_on(isa, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files)


@other_isas
def test_int8_layers_packed_here_give_the_same_bits_there(isa, tmp_path):
    calls = []
    for kind, make in LAYERS.items():
        layer = make(13, 37, 2, bidirectional=True)
        arguments = Quantized(kind, layer).arguments(
            torch.randn(50, 5, 13), random_state(layer, 5)
        )
        calls.append((f"quantized_{kind}", arguments))
    torch.save(calls, tmp_path / "calls.pt")

    run_on(isa, "-c", RUN_SAVED_CALLS, tmp_path / "calls.pt")

    expected = [getattr(qops, name)(*arguments) for name, arguments in calls]
    torch.testing.assert_close(
        torch.load(tmp_path / "calls.pt"), expected, rtol=0, atol=0
    )
