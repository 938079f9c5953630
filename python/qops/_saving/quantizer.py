"""The quantizer that transformers calls for `quant_method` "qops"."""

from typing import Any

import torch
from torch import Tensor
from transformers.quantizers.auto import (
    register_quantization_config,
    register_quantizer,
)
from transformers.quantizers.base import HfQuantizer
from transformers.utils.quantization_config import QuantizationConfigMixin

from .._dynamic.request import naming
from .loading import ADVICE, Loading
from .manifest import Manifest, packed_keys

METHOD = "qops"


@register_quantization_config(METHOD)
class QopsConfig(QuantizationConfigMixin):
    """The rest is in the metadata of the weights' files."""

    def __init__(self, quant_method: Any = METHOD) -> None:
        self.quant_method = quant_method


@register_quantizer(METHOD)
class QopsQuantizer(HfQuantizer):
    # It loads what is quantized already, and quantizes nothing.
    requires_calibration = True

    _loading: Loading

    def is_serializable(self, *_: object, **__: object) -> bool:
        return True

    @property
    def is_trainable(self) -> bool:
        return False

    def update_device_map(self, device_map: Any) -> Any:
        if isinstance(device_map, str):  # a strategy, such as "auto"
            return {"": "cpu"}
        if others := {str(each) for each in (device_map or {}).values()} - {"cpu"}:
            raise ValueError(
                f"device_map asks for {min(others)}, but qops.nn runs on the CPU"
            )
        return device_map

    def get_state_dict_and_metadata(
        self, model: Any, *_: object, **__: object
    ) -> tuple[dict[str, Tensor], dict[str, str]]:
        # Without keep_vars, a tied bias would be a copy.
        manifest, state = Manifest.of(model), model.state_dict(keep_vars=True)
        manifest.leave_out_repeats(state, packed_keys(model, state))
        # transformers skips a quant_method that it does not know, and would go on with
        # random weights. It does stop for a weight of the wrong shape.
        for name in manifest.replaced():
            if name not in manifest.aliases and name not in manifest.ties:
                state.setdefault(name, torch.zeros(1, 1, 1, dtype=torch.int8))
        state[ADVICE] = torch.zeros(1, dtype=torch.int8)
        return state, manifest.metadata()

    def _process_model_before_weight_loading(self, model: Any, **kwargs: Any) -> None:
        files = kwargs.get("checkpoint_files")
        if not files or not all(str(file).endswith(".safetensors") for file in files):
            raise ValueError(
                "a model that qops has quantized loads only from the safetensors files "
                "that save_pretrained wrote"
            )
        with naming(f"cannot load {files[0]}"):
            self._loading = Loading(model, files)

    def _process_model_after_weight_loading(self, model: Any, **kwargs: Any) -> Any:
        loading = vars(self).pop("_loading")
        with naming(f"cannot load {loading.files[0]}"):
            loading.finish(model)
        return model
