"""A layer's entries in a `state_dict`. docs/checkpoints.md gives the format."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import torch
from torch import Tensor

from ._forms import Form, Parts

VERSION = 1
VERSION_KEY = "qops_version"

# What has been written, by destination, the layer's tensor that holds it, and part.
_written: WeakValueDictionary[tuple[int, int, str], Tensor] = WeakValueDictionary()


@dataclass(frozen=True)
class Slot:
    """One of a layer's weights, with its bias."""

    name: str
    bias_name: str | None
    form: Form
    packed: Tensor
    bias_apart: Tensor | None

    def key(self, part: str) -> str:
        return str(self.bias_name) if part == "bias" else f"{self.name}_{part}"

    def holder(self, part: str) -> Tensor:
        if part == "bias" and self.bias_apart is not None:
            return self.bias_apart
        return self.packed

    def parts(self, packed: Tensor) -> Parts:
        parts = self.form.split(packed)
        if self.bias_name is None:
            parts.pop("bias", None)
        elif self.bias_apart is not None:
            parts["bias"] = self.bias_apart.clone()
        return parts

    def blueprint(self) -> Parts:
        """The shapes and dtypes of the parts, even before `packed` is filled."""
        return self.parts(torch.empty_like(self.packed, device="meta"))


def save(slots: list[Slot], destination: dict[str, Any], prefix: str) -> None:
    destination[prefix + VERSION_KEY] = torch.tensor(VERSION, device="cpu")
    for slot in slots:
        for part, tensor in slot.parts(slot.packed).items():
            # Tied layers share their entries, as float ones do, so a file holds one.
            key = id(destination), id(slot.holder(part)), part
            entry = _written.get(key)
            # An entry can outlive its destination, whose id is then used again.
            if entry is None or not _same(entry, tensor):
                entry = _written[key] = tensor
            destination[prefix + slot.key(part)] = entry


def _same(a: Tensor, b: Tensor) -> bool:
    return a.dtype == b.dtype and a.is_cpu and b.is_cpu and torch.equal(a, b)


def keys(slots: list[Slot]) -> list[str]:
    return [
        VERSION_KEY,
        *(slot.key(part) for slot in slots for part in slot.blueprint()),
    ]


def load(slots: list[Slot], state: Mapping[str, Any], prefix: str) -> None:
    """Takes what `state` has, or raises ValueError and changes nothing."""
    for slot in slots:
        if prefix + slot.name in state:
            raise ValueError(
                f"{prefix}{slot.name} is a float weight, but its layer is quantized; "
                "load a float checkpoint before converting the model"
            )
    if not any(prefix + key in state for key in keys(slots)):
        return
    _check_version(state, prefix + VERSION_KEY)
    updates = [pair for slot in slots for pair in _read(slot, state, prefix)]
    for target, value in updates:
        # Either way the tensor stays the same object, and so stays tied.
        if target.is_meta:
            torch.utils.swap_tensors(target, value)  # type: ignore[no-untyped-call]
        else:
            target.copy_(value)


def _missing(key: str) -> ValueError:
    return ValueError(f"{key} is missing, and the layer cannot be loaded without it")


def _entry(state: Mapping[str, Any], key: str, like: Tensor) -> Tensor:
    if key not in state:
        raise _missing(key)
    found = state[key]
    if not isinstance(found, Tensor):
        raise ValueError(f"{key} must be a tensor, but is a {type(found).__name__}")
    if found.dtype != like.dtype or found.shape != like.shape:
        raise ValueError(
            f"{key} must be {like.dtype} of shape {tuple(like.shape)} for this layer, "
            f"but is {found.dtype} of shape {tuple(found.shape)}"
        )
    if found.is_meta:
        raise ValueError(f"{key} is on the meta device, and holds no values")
    return found.detach().cpu()


def _check_version(state: Mapping[str, Any], key: str) -> None:
    version = _entry(state, key, torch.tensor(VERSION)).item()
    if version != VERSION:
        raise ValueError(
            f"{key} is {version}, but this release of qops reads version {VERSION}"
        )


def _read(
    slot: Slot, state: Mapping[str, Any], prefix: str
) -> list[tuple[Tensor, Tensor]]:
    """Pairs of a layer's tensor and its new value."""
    blueprint = slot.blueprint()
    found = {part for part in blueprint if prefix + slot.key(part) in state}
    # A weight may be absent, as safetensors leaves out a tied one, but not in part.
    if found - {"bias"}:
        found |= blueprint.keys() - {"bias"}
    parts = {
        part: _entry(state, prefix + slot.key(part), like)
        for part, like in blueprint.items()
        if part in found
    }
    updates = []
    if slot.bias_apart is not None:
        del blueprint["bias"]
        if "bias" in parts:
            updates.append((slot.bias_apart, parts.pop("bias").clone()))
    if not parts:
        return updates
    if absent := [part for part in blueprint if part not in parts]:
        if slot.packed.is_meta:
            raise _missing(prefix + slot.key(absent[0]))
        current = slot.form.split(slot.packed)
        parts |= {part: current[part] for part in absent}
    try:
        return [*updates, (slot.packed, slot.form.join(parts))]
    except RuntimeError as problem:
        raise ValueError(f"{prefix}{slot.name} is damaged: {problem}") from None
