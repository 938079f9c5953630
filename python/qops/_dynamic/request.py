"""What the caller asked for: `qconfig_spec`, `dtype` and `mapping`, checked."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import torch
from torch import nn

from .. import nn as layers
from ..nn import _torch_layer
from ..nn._float_layer import own_type
from ..nn._layer import Layer
from ..nn._scheme import Scheme, plain_dtype, read_scheme

Key = str | type[nn.Module]
Spec = Mapping[Any, Any] | Collection[Key] | None
TypeMapping = Mapping[Any, Any] | None

LAYERS: dict[type[nn.Module], type[Layer]] = {
    layer._twin: layer for layer in (getattr(layers, name) for name in layers.__all__)
}
# torch's default, for as long as it has that dtype.
DEFAULT_DTYPE: torch.dtype = getattr(torch, "qint8", torch.int8)


class Rank(IntEnum):
    """How closely a request points at a module."""

    NONE = 0
    PARENT = 1
    FAMILY = 2  # by a type of torch.nn, which may have any number of instances
    ITSELF = 3  # by its name, by a type of the caller's own, or by its `qconfig`


@dataclass(frozen=True)
class Choice:
    scheme: Scheme | None = None
    rank: Rank = Rank.NONE


@contextmanager
def naming(subject: str) -> Iterator[None]:
    """Says whose fault an error is."""
    try:
        yield
    except (TypeError, ValueError, RuntimeError) as problem:
        if type(problem) not in (TypeError, ValueError, RuntimeError):
            problem.add_note(subject)
            raise
        raise type(problem)(f"{subject}: {problem}") from problem.__cause__


def spell(key: Key) -> str:
    return key.__name__ if isinstance(key, type) else repr(key)


def twin_of(module: nn.Module) -> type[nn.Module] | None:
    """The layer of torch.nn that `module` is, derives from or stands for."""
    if isinstance(module, Layer):
        return module._twin
    inherited = (twin for twin in LAYERS if isinstance(module, twin))
    return _torch_layer.twin_of(type(module)) or next(inherited, None)


class Request:
    def __init__(
        self, model: nn.Module, spec: Spec, dtype: torch.dtype, mapping: TypeMapping
    ) -> None:
        if not isinstance(model, nn.Module):
            raise TypeError(f"model must be a Module, but is a {type(model).__name__}")
        if isinstance(model, torch.jit.ScriptModule):
            raise TypeError("a TorchScript module cannot be converted; pass its source")
        with naming("dtype"):
            default = Scheme(plain_dtype(dtype))
        self.is_default = spec is None
        # The plain call takes over torch's layers in whatever dtype they have.
        self.takes_any_dtype = spec is None and default.dtype == torch.int8
        self.schemes = _read_spec(spec, default)
        self.mapping = None if mapping is None else _read_mapping(mapping)
        if spec is None:
            # Nobody maps a type that we do not know without wanting it converted.
            foreign = (
                t for t in self.mapping or () if not issubclass(t, tuple(LAYERS))
            )
            self.schemes |= dict.fromkeys(foreign, default)
        _check_names(self.schemes, model)

    def choose(self, name: str, module: nn.Module, parent: Choice) -> Choice:
        """In torch's order: its `qconfig`, its name, its type, and then its parent."""
        if "qconfig" in vars(module):
            with naming(f"the qconfig of {name or 'the model'!r}"):
                return Choice(_scheme(module.qconfig), Rank.ITSELF)
        if name in self.schemes:
            return Choice(self.schemes[name], Rank.ITSELF)
        kind, twin = own_type(module), twin_of(module)
        if kind is not twin and kind in self.schemes:
            return Choice(self.schemes[kind], Rank.ITSELF)
        if twin is not None and twin in self.schemes:
            return Choice(self.schemes[twin], Rank.FAMILY)
        if self.takes_any_dtype and _torch_layer.twin_of(kind):
            return Choice(Scheme(torch.int8), Rank.FAMILY)
        return Choice(parent.scheme, min(parent.rank, Rank.PARENT))

    def target(self, module: nn.Module) -> Any:
        """The class that would replace `module`, or None."""
        twin = twin_of(module)
        if self.mapping is None:
            return twin and LAYERS[twin]
        return self.mapping.get(own_type(module)) or self.mapping.get(twin)


def _scheme(value: object) -> Scheme | None:
    return None if value is None else read_scheme(value)


def _read_spec(spec: Spec, default: Scheme) -> dict[Key, Scheme | None]:
    if spec is None:
        return {
            twin: default
            for twin, layer in LAYERS.items()
            if default.dtype in layer._dtypes
        }
    if isinstance(spec, str) or not isinstance(spec, Collection):
        raise TypeError(
            "qconfig_spec must be a set of types and names, or a dict with those as "
            f"keys, but is {spec!r}"
        )
    for key in spec:
        is_type = isinstance(key, type) and issubclass(key, nn.Module)
        if not is_type and not isinstance(key, str):
            raise TypeError(
                f"qconfig_spec holds {key!r}, which is neither a type of module nor "
                "the name of one"
            )
    if not isinstance(spec, Mapping):
        return dict.fromkeys(spec, default)
    schemes = {}
    for key, value in spec.items():
        with naming(f"qconfig_spec[{spell(key)}]"):
            schemes[key] = _scheme(value)
    dtypes = {scheme.dtype for scheme in schemes.values() if scheme}
    if default.dtype not in {torch.int8, *dtypes}:
        raise ValueError(
            f"dtype={default.dtype} would have no effect, because each entry of "
            "qconfig_spec gives another"
        )
    return schemes


def _read_mapping(mapping: Mapping[Any, Any]) -> dict[Any, Any]:
    if not isinstance(mapping, Mapping):
        raise TypeError(f"mapping must be a dict of types, but is {mapping!r}")
    targets = {}
    for source, target in mapping.items():
        is_class = isinstance(target, type) and hasattr(target, "from_float")
        if not isinstance(source, type) or not is_class:
            raise TypeError(
                "mapping must take types to classes that have from_float, but takes "
                f"{source!r} to {target!r}"
            )
        # torch's fused float layer is a Sequential, whose Linear is found by itself.
        if not _torch_layer.has_relu(target):
            twin = _torch_layer.twin_of(target)
            targets[source] = LAYERS[twin] if twin else target
    return targets


def _check_names(keys: Collection[Key], model: nn.Module) -> None:
    names = [name for name, _ in model.named_modules(remove_duplicate=False)]
    for key in sorted({key for key in keys if isinstance(key, str)} - set(names)):
        close = [name for name in names if name.endswith(f".{key}")]
        close = close or difflib.get_close_matches(key, names)
        hint = f"; did you mean {close[0]!r}?" if close else ""
        raise ValueError(f"qconfig_spec names {key!r}, which is no submodule{hint}")
