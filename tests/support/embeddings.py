"""Packed embedding tables, and what their bytes stand for."""

import pytest
import torch

import qops

PREPACK = {8: qops.embedding_bag_byte_prepack, 4: qops.embedding_bag_4bit_prepack}
both_formats = pytest.mark.parametrize("bits", PREPACK)


def decode(table, bits):
    """Without the kernels. Only an int8 table is known to have an odd width."""
    codes, scaling = table.view(torch.uint8).tensor_split([-bits], dim=1)
    if bits == 4:
        codes = torch.stack([codes & 15, codes >> 4], 2).flatten(1)
        codes = codes[:, :-1] if table.dtype == torch.int8 else codes
    scaling = scaling.clone(memory_format=torch.contiguous_format)
    scaling = scaling.view(torch.float32 if bits == 8 else torch.float16)
    scale, bias = scaling.float().split(1, dim=1)
    return codes * scale + bias


def packed(weight, bits):
    """The table, and its values."""
    table = PREPACK[bits](weight)
    return table, decode(table, bits)[:, : weight.size(1)]
