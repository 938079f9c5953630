"""torch's own dynamic quantization."""

import platform
from typing import Any

import torch
from torch import nn


def quantize_dynamic(model: nn.Module, spec: Any = None) -> Any:
    if platform.machine() == "aarch64":  # its default is x86 kernels even there
        torch.backends.quantized.engine = "qnnpack"
    convert: Any = torch.ao.quantization.quantize_dynamic
    return convert(model, spec)


def quantize_with_embeddings(model: nn.Module) -> Any:
    qconfigs = torch.ao.quantization.qconfig
    spec = {
        nn.Linear: qconfigs.default_dynamic_qconfig,
        nn.Embedding: qconfigs.float_qparams_weight_only_qconfig,
    }
    return quantize_dynamic(model, spec)
