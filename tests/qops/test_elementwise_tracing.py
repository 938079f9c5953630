"""The plain forms under opcheck, torch.compile and torch.export."""

import pytest
import torch

import qops
from support.codes import every_code_dtype, random_codes


@every_code_dtype
def test_opcheck(dtype):
    ops = torch.ops.qops
    a, b = random_codes((5, 4), dtype).t(), random_codes((5,), dtype)
    calls = [
        (
            ops.quantize_per_tensor.default,
            ops.quantize_per_tensor.out,
            (torch.randn(3, 4).t(), 0.1, 3, dtype),
        ),
        (ops.dequantize.plain, ops.dequantize.plain_out, (a, 0.1, 3)),
        (ops.add.plain, ops.add.plain_out, (a, 0.1, 3, b, 0.2, 4, 0.3, 5)),
        (ops.add_relu.plain, ops.add_relu.plain_out, (a, 0.1, 3, b, 0.2, 4, 0.3, 5)),
    ]
    for functional, out_form, arguments in calls:
        assert set(torch.library.opcheck(functional, arguments).values()) == {"SUCCESS"}
        if hasattr(torch.Tag, "out"):
            out = {"out": torch.zeros_like(functional(*arguments))}
            assert set(torch.library.opcheck(out_form, arguments, out).values()) == {
                "SUCCESS"
            }


class Residual(torch.nn.Module):
    def forward(self, x, y):
        a = qops.quantize_per_tensor(x * 2, 0.05, 1, torch.int8)
        b = qops.quantize_per_tensor(y, 0.04, -2, dtype=torch.int8)
        total = qops.add(a, 0.05, 1, b, 0.04, -2, scale=0.1, zero_point=0)
        total = qops.add_relu(total, 0.1, 0, b, 0.04, -2, 0.1, -100, out=None)
        return qops.dequantize(total, 0.1, -100) + 1


def test_one_compiled_graph_serves_every_size():
    model = Residual()
    compiled = torch.compile(model, fullgraph=True, dynamic=True)
    with torch._dynamo.config.patch(error_on_recompile=True):
        for rows, columns in (3, 5), (7, 40), (20, 2):
            x, y = torch.randn(rows, columns), torch.randn(columns)
            assert compiled(x, y).equal(model(x, y))


@pytest.mark.skipif(not hasattr(torch.Tag, "out"), reason="this torch cannot trace it")
def test_out_compiles():
    def program(a, out):
        return qops.add(a, 0.1, 0, a, 0.2, 0, 0.3, 0, out=out) + 1

    a = random_codes((7, 5), torch.int8)
    expected, out = qops.add(a, 0.1, 0, a, 0.2, 0, 0.3, 0), torch.zeros_like(a)
    assert torch.compile(program, fullgraph=True, dynamic=True)(a, out).equal(
        expected + 1
    )
    assert out.equal(expected)


def test_an_input_whose_size_depends_on_data():
    def program(x):
        return qops.dequantize(x.view(2, 2)[x[:2] > 0][:, :1], 0.5, 0)

    x = torch.tensor([1, 2, 3, 4], dtype=torch.int8)
    compiled = torch.compile(program, fullgraph=True, dynamic=True, backend="aot_eager")
    assert compiled(x).tolist() == [[0.5], [1.5]]


def test_a_wrong_call_keeps_its_message_when_compiled():
    with pytest.raises(Exception, match="needs the argument 'zero_point'"):
        torch.compile(lambda x: qops.relu(x, 0.1), fullgraph=True, backend="eager")(
            torch.ones(1)
        )


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_program_saves_and_loads(strict, tmp_path):
    rows, columns = torch.export.Dim("rows"), torch.export.Dim("columns")
    program = torch.export.export(
        Residual(),
        (torch.randn(3, 5), torch.randn(5)),
        dynamic_shapes=((rows, columns), (columns,)),
        strict=strict,
    )
    torch.export.save(program, tmp_path / "residual.pt2")
    x, y = torch.randn(9, 33), torch.randn(33)
    assert (
        torch.export.load(tmp_path / "residual.pt2")
        .module()(x, y)
        .equal(Residual()(x, y))
    )
