"""Writes the page that maps torch's `quantized::` operators to qops's.

Usage: python tests/torch_names.py
"""

import re
from pathlib import Path

import torch

PAGE = Path(__file__).parents[1] / "docs/torch-operators.md"
HEAD = """\
<!-- Written by tests/torch_names.py. Do not edit. -->
# From torch's quantized operators

Each name in `torch.ops.quantized`, and what takes its place. Arguments can differ: a result's
`scale` and `zero_point` are always yours to choose, and packed weights are ordinary tensors.
[The reference](../generated/docs/README.md) has every signature.

| `quantized::` | `qops` | Note |
|---|---|---|
"""
CONV = r"conv(?:_transpose)?\dd"
GEOMETRY = "stride|padding|output_padding|dilation|groups|transpose"
# The first row whose pattern fits a name takes it. `\1` is the pattern's first group.
ROWS = [
    (r"((?:add|mul)(?:_relu)?)", r"\1", ""),
    (r"((?:add|mul)(?:_relu)?)_out", r"\1", "With `out=`."),
    (r"(add|mul)_scalar(_relu)?(?:_out)?", r"\1\2", "With a number for `b`."),
    (r"(celu|clamp|elu|hardswish|leaky_relu|prelu|relu6|sigmoid|threshold)", r"\1", ""),
    (r"(softmax|group_norm|instance_norm|layer_norm)", r"\1", ""),
    (r"batch_norm(?:\dd)?(_relu)?", r"batch_norm\1", "For any rank."),
    (r"(cat|matmul|max_pool\dd)", r"\1", ""),
    (r"cat_(?:out|relu|relu_out)", "cat", "It has no `out=`. Follow it with `relu`."),
    (rf"({CONV}(?:_dynamic)?)", r"\1", ""),
    (r"(conv\dd)_relu", r"\1", "With `min=0`."),
    (r"conv2d_add(?:_relu)?", "conv2d", "With `residual=`, and `min=0` for the ReLU."),
    (r"(conv(?:_transpose)?)(?:\dd)?_prepack", r"\1_prepack", "For any rank."),
    (r"conv(?:_transpose)?(?:\dd)?_unpack", "conv_unpack", ""),
    (
        rf"{CONV}_(?:{GEOMETRY}|unpack_sizes)",
        "",
        "A packed weight holds no geometry: that goes with each call.",
    ),
    (r"(linear(?:_relu)?|linear_(?:dynamic|prepack|unpack)(?:_fp16)?)", r"\1", ""),
    (r"(linear_prepack(?:_fp16)?)_legacy", r"\1", ""),
    (r"linear_relu_(dynamic(?:_fp16)?)", r"linear_\1", "Follow it with `torch.relu`."),
    (r"linear_(?:leaky_relu|tanh)", "linear", "Follow it with `leaky_relu` or `tanh`."),
    (
        r"linear_dynamic_fp16_unpacked_weight",
        "linear_dynamic_fp16",
        "After `linear_prepack_fp16`.",
    ),
    (
        r"linear_with_input_q_dq_\w+",
        "",
        "`linear_dynamic` also goes from floats to floats, but chooses its own scales.",
    ),
    (
        r"int4mm_packed_weight_cpu",
        "linear_dynamic",
        "After `linear_prepack_int4`, whose format is not torch's.",
    ),
    (r"(quantized_\w+_cell)_dynamic", r"\1", "The biases are packed with the weights."),
    (
        r"make_quantized_cell_params\w*",
        "",
        "`quantized_lstm` and its kin take a list of packed weights.",
    ),
    (r"(embedding_bag_(?:byte|4bit)_(?:pre|un)pack)", r"\1", "The same bytes."),
    (r"embedding_(?:byte|4bit)", "embedding", "With `bits=8` or `bits=4`."),
    (
        r"embedding_bag_(?:byte|4bit)(?:_rowwise_offsets)?",
        "embedding_bag",
        "With `bits=8` or `bits=4`. Pruned tables are not supported.",
    ),
    (
        r"embedding_bag_(pre|un)pack",
        r"embedding_bag_byte_\1pack",
        "From and to floats, not a quantized tensor.",
    ),
    (r"embedding_bag_2bit_\w+", "", "Tables have 8 or 4 bits."),
    (r"embedding_bag_\w+_with_rowwise_min_max", "", "A row's range is always its own."),
    (r"dropout", "", "In inference it changes nothing."),
]


def torch_names() -> list[str]:
    """Those of the installed torch, and those on the page that it has dropped."""
    registered = torch._C._dispatch_get_all_op_names()
    names = re.findall(r"^quantized::(\w+)", "\n".join(registered), re.MULTILINE)
    for cell in re.findall(r"^\|([^|]*)", PAGE.read_text(), re.MULTILINE):
        names += re.findall(r"`(\w+)`", cell)
    return sorted(set(names))


def counterparts() -> list[tuple[dict[str, str], str]]:
    """For each row, torch's names with ours or "", and its note."""
    rows = [({}, note) for *_, note in ROWS]
    for name in torch_names():
        for (pattern, ours, _), (names, _) in zip(ROWS, rows, strict=True):
            if match := re.fullmatch(pattern, name):
                names[name] = match.expand(ours)
                break
        else:
            raise LookupError(f"quantized::{name} needs a row in {__file__}")
    return rows


def render() -> str:
    def cell(names) -> str:
        return ", ".join(f"`{name}`" for name in dict.fromkeys(names) if name) or "None"

    return HEAD + "".join(
        f"| {cell(names)} | {cell(names.values())} | {note} |\n"
        for names, note in counterparts()
    )


if __name__ == "__main__":
    PAGE.write_text(render())
