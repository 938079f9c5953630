"""What qops does with each answer of cuDNN's, which the stand-in is told to give."""

import pytest
import torch

import qops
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
    return random_codes((2, 4, 6, 6), torch.int8)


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
