"""What qops does with each answer of cuDNN's, which the stand-in is told to give."""

import sys
from pathlib import Path

import pytest
import torch

import qops
from support.building import run
from support.codes import random_codes
from support.cuda import agree, on_cuda

NOT_SUPPORTED, NOT_SUPPORTED_LAYOUT, BAD_PARAM, EXECUTION_FAILED = (
    3000,
    3004,
    2000,
    5000,
)


@pytest.fixture
def a():
    codes = random_codes((2, 4, 6, 6), torch.int8)
    agree(qops.max_pool2d, codes, 2, cudnn=1)  # the trial sees a healthy cuDNN
    return codes


@pytest.mark.parametrize("status", [NOT_SUPPORTED, NOT_SUPPORTED_LAYOUT])
def test_our_kernels_take_over_what_is_not_supported(stand_in, a, status):
    stand_in.answer_with(status)
    agree(qops.max_pool2d, a, 2)
    assert stand_in.live_descriptors() == 0


@pytest.mark.parametrize(
    ("status", "name"),
    [(BAD_PARAM, "BAD_PARAM"), (EXECUTION_FAILED, "EXECUTION_FAILED")],
)
def test_any_other_failure_is_an_error(stand_in, a, status, name):
    stand_in.answer_with(status)
    with pytest.raises(RuntimeError, match=f"cudnnPoolingForward failed with .*{name}"):
        on_cuda(qops.max_pool2d, a, 2)
    assert stand_in.live_descriptors() == 0


def test_no_descriptor_outlives_a_call_that_succeeds(stand_in, a):
    agree(qops.max_pool2d, a, 2, cudnn=1)
    agree(qops.max_pool1d, a[0], 2, cudnn=1)
    assert stand_in.live_descriptors() == 0


def test_a_cudnn_that_pools_otherwise_is_not_used():
    """In a process of its own, since a verdict lasts. Each layout has its own."""
    program = """
import sys; sys.path[:0] = "cuda", "."
from conftest import STAND_IN
import torch, qops
from support.cuda import agree

image = torch.full((2, 8, 6, 6), -128, dtype=torch.int8)
STAND_IN.pool_with(0, -128)
agree(qops.max_pool2d, image, 3, 2, 1, cudnn=0)
STAND_IN.pool_with(-128, -127)
agree(qops.max_pool2d, image.clone(memory_format=torch.channels_last), 2, cudnn=0)
"""
    run(sys.executable, "-c", program, cwd=Path(__file__).parents[1])
