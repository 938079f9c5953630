"""Lets a Python class stand for a TorchBind one, whose objects all share a class."""

import operator
from typing import Any

import torch

from . import _private


def field(name: str) -> property:
    return property(operator.attrgetter(name))


class ScriptClass(type):
    _bound: tuple[str, str]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        namespace, name = self._bound
        return getattr(getattr(torch.classes, namespace), name)(*args, **kwargs)

    def __instancecheck__(self, value: Any) -> bool:
        name = ".".join(("__torch__.torch.classes", *self._bound))
        return (
            isinstance(value, torch.ScriptObject) and _private.class_name(value) == name
        )
