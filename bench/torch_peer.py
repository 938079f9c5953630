"""torch's own dynamic quantization."""

import platform
from typing import Any

import torch
from torch import nn


def quantize_dynamic(model: nn.Module) -> Any:
    if platform.machine() == "aarch64":  # its default is x86 kernels even there
        torch.backends.quantized.engine = "qnnpack"
    convert: Any = torch.ao.quantization.quantize_dynamic
    return convert(model)
