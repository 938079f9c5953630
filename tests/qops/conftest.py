import platform

import pytest
import torch

# torch's own layers, which some tests compare with, default to x86 kernels even on Arm.
if platform.machine() == "aarch64":
    torch.backends.quantized.engine = "qnnpack"


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)
