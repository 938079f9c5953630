"""What every quantized layer shares: its making, its attributes and its state."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from . import _checkpoint, _float_layer, _torch_layer
from ._forms import FORMS, Weight
from ._packer import Packer
from ._read_only import ReadOnly, refusal
from ._scheme import MATRIX_DTYPES, Scheme, plain_dtype, read_scheme


class Layer(nn.Module):
    """Holds each weight once, packed, in the buffer `_packed_` + the weight's name."""

    _twin: ClassVar[type[nn.Module]]
    # The attributes taken from the twin. The values stand in where it has none.
    _options: ClassVar[dict[str, object]]
    # The dtypes that the weights can take; the first is the default.
    _dtypes: ClassVar[tuple[torch.dtype, ...]] = MATRIX_DTYPES
    _can_add_bias: ClassVar[bool] = False

    weight_dtype: torch.dtype
    reduce_range: bool

    def __init__(
        self,
        *args: Any,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
        reduce_range: bool = True,
        **kwargs: Any,
    ) -> None:
        """Takes the float layer's arguments, but `dtype` is that of the stored weights.

        They start as the float layer's would, ready for `load_state_dict`.
        """
        scheme = self._fitted(Scheme(plain_dtype(dtype or self._dtypes[0])))
        if device is not None:
            kwargs["device"] = device
        twin = self._twin(*args, **kwargs)
        self._take(twin, scheme, reduce_range, Packer())

    @classmethod
    def from_float(
        cls,
        module: nn.Module,
        dtype: torch.dtype | None = None,
        *,
        reduce_range: bool = True,
    ) -> Self:
        """A quantized layer, in eval mode, that computes what `module` does.

        Without `dtype`, it follows `module.qconfig`, or else uses 8 bits. A layer that
        torch's `quantize_dynamic` made keeps its codes. `module` is not changed.
        """
        kind = type(module)
        if _torch_layer.twin_of(kind) is cls._twin and not _torch_layer.has_relu(kind):
            scheme = None if dtype is None else cls._fitted(read_scheme(dtype))
            return cls._from_torch(module, scheme, reduce_range)
        if not isinstance(module, cls._twin):
            raise TypeError(
                f"qops.nn.{cls.__name__} is made from torch.nn.{cls._twin.__name__}, "
                f"but got {kind.__name__} from {kind.__module__}"
            )
        if obstacle := cls._obstacle(module):
            raise ValueError(f"cannot convert this {kind.__name__}: {obstacle}")
        asked = dtype or getattr(module, "qconfig", None) or cls._dtypes[0]
        return cls._from_twin(
            module, cls._fitted(read_scheme(asked)), reduce_range, Packer()
        )

    @classmethod
    def _from_twin(
        cls, module: nn.Module, scheme: Scheme, reduce_range: bool, packer: Packer
    ) -> Self:
        layer = cls.__new__(cls)
        layer._take(module, scheme, reduce_range, packer)
        return layer

    @classmethod
    @torch.inference_mode(False)
    def _from_torch(
        cls, module: nn.Module, scheme: Scheme | None, reduce_range: bool
    ) -> Self:
        weights = _torch_layer.read_weights(module)
        held = next(iter(weights.values())).dtype
        if scheme is not None and scheme.dtype != held:
            raise ValueError(
                f"torch has quantized it to {held}, so it cannot become {scheme.dtype}"
            )
        layer = cls.__new__(cls)
        layer._install(module, weights, torch.float32, reduce_range)
        return layer

    @classmethod
    def _fitted(cls, scheme: Scheme) -> Scheme:
        """The scheme as this kind of layer uses it. Raises ValueError if it cannot."""
        if scheme.dtype not in cls._dtypes:
            choices = " or ".join(map(str, cls._dtypes))
            raise ValueError(f"{cls.__name__} takes {choices}, not {scheme}")
        return scheme

    @classmethod
    def _obstacle(cls, module: nn.Module, is_vouched_for: bool = False) -> str | None:
        """Why a replacement would not do what `module` does, if it would not."""
        behaviour = _float_layer.own_behaviour(module, cls._twin)
        if behaviour and not is_vouched_for:
            return behaviour
        return _float_layer.own_state(module, cls._tensor_names(module))

    @classmethod
    def _names(cls, like: Any) -> dict[str, str | None]:
        """Each weight's name and its bias's, in the order that the operator takes."""
        raise NotImplementedError

    @classmethod
    def _tensor_names(cls, like: Any) -> list[str]:
        return [name for pair in cls._names(like).items() for name in pair if name]

    @classmethod
    def _float_weight(cls, module: nn.Module, name: str) -> Tensor:
        weight: Tensor = getattr(module, name)
        return weight

    # Inference tensors could not be loaded into later.
    @torch.inference_mode(False)
    @torch.no_grad()
    def _take(
        self, module: nn.Module, scheme: Scheme, reduce_range: bool, packer: Packer
    ) -> None:
        module = _float_layer.as_evaluated(module)
        weights = {}
        for name, bias_name in self._names(module).items():
            weight = self._float_weight(module, name)
            bias = getattr(module, bias_name, None) if bias_name else None
            weights[name] = packer.pack(weight, bias, scheme, self._can_add_bias)
        self._install(module, weights, weight.dtype, reduce_range)

    def _install(
        self,
        like: nn.Module,
        weights: Mapping[str, Weight],
        float_dtype: torch.dtype,
        reduce_range: bool,
    ) -> None:
        super().__init__()
        self.training = False
        self.reduce_range = reduce_range
        for option, default in self._options.items():
            setattr(self, option, getattr(like, option, default))
        # For each of the twin's tensors, the weight it is packed with, and its shape.
        held: dict[str, tuple[str, tuple[int, ...]]] = {}
        for name, bias_name in self._names(self).items():
            weight = weights[name]
            self.weight_dtype = weight.dtype
            self.register_buffer(f"_packed_{name}", weight.packed, persistent=False)
            held[name] = name, weight.shape
            if bias_name and weight.has_bias:
                held[bias_name] = name, weight.shape[:1]
            elif bias_name:
                setattr(self, bias_name, None)
            if weight.bias_apart is not None:
                self.register_buffer("_bias", weight.bias_apart, persistent=False)
        self._held = held
        # It follows `.to()`, and answers code that asks `next(model.parameters())` for
        # the model's dtype or device.
        empty = weight.packed.new_empty(0, dtype=float_dtype)
        self._like = nn.Parameter(empty, requires_grad=False)

    def _packed(self, name: str) -> Tensor:
        return self._buffers["_packed_" + name]  # type: ignore[return-value]

    def _values(self, name: str) -> Tensor:
        weight_name, shape = self._held[name]
        form, packed = FORMS[self.weight_dtype], self._packed(weight_name)
        if name == weight_name:
            values = form.dequantize(packed, shape[1])
        elif (apart := self._buffers.get("_bias")) is not None:
            values = apart.clone()
        else:
            values = form.split(packed)["bias"]
        return values.to(self._like.dtype)

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("_held", ()):
            return super().__getattr__(name)
        if torch.compiler.is_dynamo_compiling():
            return self._values(name)
        shape = self._held[name][1]
        tensor = ReadOnly(name, partial(self._values, name), shape, self._like)
        # As nn.Parameter marks a subclass of Tensor, for isinstance.
        tensor._is_param = True
        return tensor

    def __setattr__(self, name: str, value: Any) -> None:
        if "_held" in self.__dict__ and name in self._tensor_names(self):
            raise refusal(name)
        super().__setattr__(name, value)

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        buffers = {id(buffer) for buffer in self.buffers(recurse=False)}

        def without_casting_buffers(tensor: Tensor) -> Tensor:
            result = fn(tensor)
            if id(tensor) in buffers and result.dtype != tensor.dtype:
                return tensor.to(result.device)
            return result

        super()._apply(without_casting_buffers, recurse)  # type: ignore[no-untyped-call]
        return self

    def _slots(self) -> list[_checkpoint.Slot]:
        return [
            _checkpoint.Slot(
                name,
                bias_name if bias_name in self._held else None,
                FORMS[self.weight_dtype],
                self._packed(name),
                self._buffers.get("_bias"),
            )
            for name, bias_name in self._names(self).items()
        ]

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)
        del destination[prefix + "_like"]
        _checkpoint.save(self._slots(), destination, prefix)

    @torch.inference_mode(False)
    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        missing: list[str] = []
        unexpected: list[str] = []
        super()._load_from_state_dict(
            state_dict, prefix, local_metadata, strict, missing, unexpected, error_msgs
        )
        slots = self._slots()
        ours = [prefix + key for key in _checkpoint.keys(slots)]
        missing_keys += [key for key in missing if key != prefix + "_like"]
        missing_keys += [key for key in ours if key not in state_dict]
        unexpected_keys += [key for key in unexpected if key not in ours]
        try:
            _checkpoint.load(slots, state_dict, prefix)
        except ValueError as problem:
            error_msgs.append(str(problem))
            return
        if self._like.is_meta and any(key in state_dict for key in ours):
            empty = torch.empty_like(self._like, device="cpu")
            self._like = nn.Parameter(empty, requires_grad=False)

    def extra_repr(self) -> str:
        twin: Any = self._twin
        range_note = "" if self.reduce_range else ", reduce_range=False"
        return f"{twin.extra_repr(self)}, dtype={self.weight_dtype}{range_note}"
