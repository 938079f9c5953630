"""Quantized operators and layers for PyTorch."""

from . import nn as nn
from ._dynamic.convert import quantize_dynamic as quantize_dynamic
from ._dynamic.measure import quantization_report as quantization_report
from ._dynamic.report import LayerReport as LayerReport
from ._dynamic.report import Report as Report
from ._ops import *  # noqa: F403

__version__ = "0.1.0"
