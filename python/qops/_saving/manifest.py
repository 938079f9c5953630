"""What a file says of its model's conversion. Files hold it, as JSON."""

import json
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import torch
from torch import Tensor, nn

from .._dynamic.recipe import record
from .._static.module import StaticModel
from ..nn._layer import Layer
from ..nn._packer import identity

METADATA_KEY = "qops"
# Version 2 adds `graphs`, and a file without any is still written as version 1.
VERSION = 2


@dataclass
class Manifest:
    # By name: a recipe, the `dtype` that it computes in, and the tensors it `replaces`.
    layers: dict[str, dict[str, Any]] = field(default_factory=dict)
    # From a tensor of the float architecture to the first that it is tied to.
    ties: dict[str, str] = field(default_factory=dict)
    # From an entry that is left out to the one that has its values.
    aliases: dict[str, str] = field(default_factory=dict)
    # Entries for the buffers that are in no `state_dict`.
    buffers: list[str] = field(default_factory=list)
    # Entries that safetensors cannot hold, as the bytes that `torch.save` gives.
    objects: list[str] = field(default_factory=list)
    # The modules that are whole quantized graphs, and "" if the model is one.
    graphs: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, model: nn.Module) -> Self:
        recipes = record(model)
        for name, layer in layers_of(model):
            dtype = str(layer._like.dtype).removeprefix("torch.")
            recipes[name] |= {"dtype": dtype, "replaces": list(layer._shown)}
        graphs = [name for name, _ in graphs_of(model)]
        return cls(recipes, _repeats(_float_identities(model)), graphs=graphs)

    @classmethod
    def read(cls, metadata: Mapping[str, str] | None) -> Self | None:
        if METADATA_KEY not in (metadata := metadata or {}):
            return None
        fields = json.loads(metadata[METADATA_KEY])
        if (version := fields.pop("version")) not in range(1, VERSION + 1):
            raise ValueError(
                f"it has version {version}, but this release of qops reads "
                f"versions 1 to {VERSION}"
            )
        return cls(**fields)

    def metadata(self) -> dict[str, str]:
        fields = {"version": VERSION} | asdict(self)
        if not self.graphs:
            fields["version"] = 1
            del fields["graphs"]
        return {METADATA_KEY: json.dumps(fields, separators=(",", ":"))}

    def replaced(self) -> dict[str, torch.dtype]:
        """The float tensors that the layers have packed, and the dtypes they had."""
        return {
            join(name, tensor): getattr(torch, recipe["dtype"])
            for name, recipe in self.layers.items()
            for tensor in recipe["replaces"]
        }

    def leave_out_repeats(self, state: dict[str, Any], keys: Iterable[str]) -> None:
        self.aliases = _repeats((key, identity(state[key])) for key in keys)
        for key in self.aliases:
            del state[key]


def join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def layers_of(model: nn.Module) -> list[tuple[str, Layer]]:
    return [(name, m) for name, m in model.named_modules() if isinstance(m, Layer)]


def graphs_of(model: nn.Module) -> list[tuple[str, StaticModel]]:
    return [(n, m) for n, m in model.named_modules() if isinstance(m, StaticModel)]


def plain_tensors(model: nn.Module) -> dict[str, Tensor]:
    """Parameters and buffers by all their names, but not what qops has packed."""
    return {
        join(prefix, name): tensor
        for prefix, module in model.named_modules(remove_duplicate=False)
        for name, tensor in (module._parameters | module._buffers).items()
        if tensor is not None
        and not isinstance(module, StaticModel)
        and not (isinstance(module, Layer) and name.startswith(("_packed_", "_like")))
    }


def packed_keys(model: nn.Module, keys: Iterable[str]) -> list[str]:
    """Those of a `state_dict` that stand for packed weights."""
    plain = plain_tensors(model)
    modules = dict(model.named_modules(remove_duplicate=False))
    return [
        key
        for key in keys
        if key not in plain and isinstance(modules.get(key.rpartition(".")[0]), Layer)
    ]


def packed_identity(layer: Layer, name: str) -> Hashable:
    """Equal for the float tensors that layers show of the same packed one."""
    if name not in layer._held:
        return name, *(id(layer._packed(weight)) for weight in layer._formats)
    weight = layer._held[name][0]
    return name == weight, id(layer._packed(weight))


def _float_identities(model: nn.Module) -> Iterator[tuple[str, Hashable]]:
    for name, tensor in plain_tensors(model).items():
        yield name, identity(tensor)
    for prefix, module in model.named_modules(remove_duplicate=False):
        if isinstance(module, Layer):
            for name in module._shown:
                yield join(prefix, name), packed_identity(module, name)


def _repeats(identities: Iterable[tuple[str, Hashable]]) -> dict[str, str]:
    firsts: dict[Hashable, str] = {}
    pairs = ((name, firsts.setdefault(key, name)) for name, key in identities)
    return {name: first for name, first in pairs if name != first}
