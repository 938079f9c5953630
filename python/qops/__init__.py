"""Quantized operators for PyTorch, on quantized or on plain integer tensors."""

from ._ops import *  # noqa: F403

__version__ = "0.1.0"
