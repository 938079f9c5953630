"""Registers the handwritten fakes that `fake:` names."""

import importlib
from typing import Any

import torch

from . import _library


def register(op: str, reference: str) -> None:
    """The fake is imported when it is first needed, since it may import its package."""
    module, _, name = reference.partition(":")
    package = _library.package()

    def fake(*args: Any, **kwargs: Any) -> Any:
        try:
            function = getattr(importlib.import_module(module, package), name)
        except (ImportError, AttributeError) as error:
            raise RuntimeError(
                f"{op}: cannot load its fake {reference}: {error}"
            ) from error
        return function(*args, **kwargs)

    if overload := _library.find(op):
        torch.library.register_fake(overload, fake)
