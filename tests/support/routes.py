"""The two ways that a public function can take to its operator."""

import contextlib

import pytest
import torch


class _PassThrough(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, func, types, args=(), kwargs=None):
        return func(*args, **kwargs or {})


def through_torch_ops():
    """Within this, the bindings decline every call."""
    return _PassThrough()


both_routes = pytest.mark.parametrize(
    "route", [contextlib.nullcontext, through_torch_ops], ids=["bindings", "torch.ops"]
)
