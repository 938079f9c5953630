"""Bad input to the recurrent operators is refused, by the name of the argument."""

import pytest
import torch
from torch.utils._pytree import tree_map

import qops
from support.recurrent import CELLS, LAYERS, pack_params, random_state

KINDS = pytest.mark.parametrize("kind", LAYERS)


def layer_arguments(kind, **options):
    layer = LAYERS[kind](4, 6, 2, **options)
    return {
        "input": torch.randn(5, 3, 4),
        "hx": random_state(layer, 3),
        "params": pack_params(layer),
        "has_biases": True,
        "num_layers": 2,
        "dropout": 0.5,
        "train": False,
        "bidirectional": False,
        "batch_first": False,
    }


def packed_arguments(kind):
    arguments = layer_arguments(kind)
    del arguments["input"], arguments["batch_first"]
    return arguments | {
        "data": torch.randn(6, 4),
        "batch_sizes": torch.tensor([3, 2, 1]),
    }


def cell_arguments(kind):
    cell = CELLS[kind](4, 6)
    w_ih, w_hh = pack_params(cell)
    return {
        "input": torch.randn(3, 4),
        "hx": random_state(cell, 3),
        "w_ih": w_ih,
        "w_hh": w_hh,
    }


def assert_refused(function, arguments, name, spoil, message):
    function(**arguments)
    with pytest.raises(RuntimeError, match=message):
        function(**arguments | {name: spoil(arguments[name])})


def each(change):
    return lambda hx: tree_map(change, hx)


def at(index, change):
    return lambda items: [*items[:index], change(items[index]), *items[index + 1 :]]


def become(value):
    return lambda _: value


def sizes(*values):
    return become(torch.tensor(values))


def cases(*rows):
    return pytest.mark.parametrize(
        ("name", "spoil", "message"), rows, ids=[row[2] for row in rows]
    )


HX = r"hx(\[0\])?"


# fmt: off
@KINDS
@cases(
    ("input", lambda x: x[0], "input must have 3 dimensions"),
    ("input", torch.Tensor.double, "input must be torch.float32"),
    ("input", lambda x: x[..., 1:], r"input has 3 features, but params\[0\] takes 4"),
    ("hx", each(lambda x: x[:, 1:]), rf"{HX} must have the shape \(2, 3, 6\), but has \(2, 2, 6\)"),
    ("hx", each(lambda x: x[0]), rf"{HX} must have the shape"),
    ("hx", each(torch.Tensor.half), rf"{HX} must be torch.float32"),
    ("params", lambda params: params[:3], "params must hold 4 packed weights"),
    ("params", become([]), "params must hold 4 .* but holds 0"),
    ("params", lambda params: params[:2] * 2, r"params\[2\] must hold a weight of shape"),
    ("params", at(3, torch.Tensor.float), r"params\[3\] is not a packed weight"),
    ("params", at(2, torch.zeros_like), r"params\[2\] is not a packed weight"),
    ("params", at(1, lambda x: x[:-1]), r"params\[1\] must hold a weight of shape"),
    ("has_biases", become(False), r"has_biases is False, but params\[0\] was packed with a bias"),
    ("num_layers", become(0), "num_layers must be at least 1"),
    ("num_layers", become(2**40), "params must hold"),
    ("bidirectional", become(True), "params must hold 8"),
    ("train", become(True), "dropout is not supported when train is True"),
)
def test_padded(kind, name, spoil, message):
    assert_refused(getattr(qops, f"quantized_{kind}"), layer_arguments(kind), name, spoil, message)


@KINDS
@cases(
    ("data", lambda x: x[None], "data must have 2 dimensions"),
    ("data", lambda x: x[1:], "batch_sizes sums to 6, but data has 5 rows"),
    ("batch_sizes", sizes(3, 2), "batch_sizes sums to 5, but data has 6 rows"),
    ("batch_sizes", lambda x: x[:0], "batch_sizes sums to 0"),
    ("batch_sizes", sizes(3, 1, 2), "batch_sizes must not grow, but goes from 1 to 2 at step 2"),
    ("batch_sizes", sizes(3, 3, 1, -1), "batch_sizes must not be negative"),
    ("batch_sizes", sizes(4, 2), "batch_sizes starts at 4, but hx has a batch of 3"),
    ("batch_sizes", sizes(2, 2, 2), "batch_sizes starts at 2"),
    ("batch_sizes", torch.Tensor.int, "batch_sizes must be a vector of torch.int64"),
    ("batch_sizes", lambda x: x[None], "batch_sizes must be a vector"),
    ("hx", each(lambda x: x[0]), rf"{HX} must have 3 dimensions"),
)
def test_packed(kind, name, spoil, message):
    assert_refused(getattr(qops, f"quantized_{kind}"), packed_arguments(kind), name, spoil, message)


@KINDS
@cases(
    ("input", lambda x: x[0], "input must have 2 dimensions"),
    ("input", lambda x: x[:, 1:], "input has 3 features, but w_ih takes 4"),
    ("hx", each(lambda x: x[1:]), rf"{HX} must have the shape \(3, 6\)"),
    ("w_ih", lambda x: x[:-1], "w_ih must hold a weight of shape"),
    ("w_hh", torch.zeros_like, "w_hh is not a packed weight"),
)
def test_cell(kind, name, spoil, message):
    assert_refused(getattr(qops, f"quantized_{kind}_cell"), cell_arguments(kind), name, spoil, message)


@cases(
    ("hx", lambda hx: hx[:1], "hx must hold 2 tensors"),
    ("hx", lambda hx: hx * 2, "hx must hold 2 tensors, .* but holds 4"),
    ("hx", at(1, lambda x: x[..., 1:]), r"hx\[1\] must have the shape"),
)
def test_lstm_state(name, spoil, message):
    assert_refused(qops.quantized_lstm, layer_arguments("lstm"), name, spoil, message)
    assert_refused(qops.quantized_lstm, packed_arguments("lstm"), name, spoil, message)
    assert_refused(qops.quantized_lstm_cell, cell_arguments("lstm"), name, spoil, message)


@cases(
    ("params", at(2, become(qops.linear_prepack(torch.ones(6, 3)))), r"params\[2\] must hold a weight of shape \(3, 6\)"),
    ("params", at(5, become(qops.linear_prepack(torch.ones(3, 6), torch.ones(3)))), r"params\[5\] is a projection"),
)
def test_projection(name, spoil, message):
    assert_refused(qops.quantized_lstm, layer_arguments("lstm", proj_size=3), name, spoil, message)
# fmt: on
