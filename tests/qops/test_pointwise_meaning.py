"""Each formula means what torch's operator of that name means.

The generated test checks the kernels against the formulas.
"""

import pytest
import torch
from torch.nn import functional

import qops
from support.codes import wrap

A = torch.arange(-128, 128).char()
B = A.roll(77)
X, Y = (A.double() - 3) * 0.05, B.double() * 0.02

# The overload, its arguments after the first tensor's, and the real result.
CASES = [
    ("mul.plain", (B, 0.02, 0), X * Y),
    ("sub.plain", (B, 0.02, 0), X - Y),
    ("add.Scalar_plain", (1.25,), X + 1.25),
    ("mul.Scalar_plain", (-2,), X * -2),
    ("leaky_relu.plain", (0.2,), functional.leaky_relu(X, 0.2)),
    *(
        (f"{name}.plain", (), getattr(functional, name)(X))
        for name in ("relu", "sigmoid", "tanh", "hardswish", "gelu", "silu")
    ),
]


@pytest.mark.parametrize(
    ("overload", "rest", "real"), CASES, ids=[case[0] for case in CASES]
)
def test_against_torch_in_float64(overload, rest, real):
    name, _, form = overload.partition(".")
    scale = real.abs().max().item() / 120
    plain = getattr(qops, name)(A, 0.05, 3, *rest, scale, -4)
    assert (plain - (real / scale - 4)).abs().max() <= 0.52

    op = getattr(getattr(torch.ops.qops, name), form)
    assert set(torch.library.opcheck(op, (A, 0.05, 3, *rest, scale, -4)).values()) == {
        "SUCCESS"
    }

    others = (wrap(*rest),) if len(rest) == 3 else rest
    target = wrap(A.clone(), 0.05, 3)
    assert getattr(qops, name)(target, *others, scale, -4).int_repr().equal(plain)
    assert getattr(qops, f"{name}_")(target, *others, scale, -4) is target
    assert target.equal(wrap(plain, scale, -4))
