"""`opsmith import` on a live namespace and on ExecuTorch's YAML, and its refusals."""

import pytest
import torch
import yaml

from support.paths import outside_data

LIVE_LIBRARY = """
import torch

print("loading")
library = torch.library.Library("demo", "DEF")
library.define("f.second(Tensor! x, Tensor(a!)[] y, Tensor!? z, float eps=1e-5) -> ()")
library.define('f(Tensor x, *, str mode="a", ScalarType? dtype=None) -> Tensor', tags=[torch.Tag.pointwise])
library.define("g(Future(int) table) -> ()")
library.impl("f", lambda x, **_: x.clone(), "CPU")
library.impl("f", lambda x, **_: x.clone(), "CompositeExplicitAutograd")
"""
EXECUTORCH = """
- func: demo::f.out(Tensor x, *, Tensor(a!) out) -> Tensor(a!)
  variants: function
  type_alias:
    T0: [Double]
  kernels:
    - arg_meta: null
      kernel_name: custom::f_out
    - arg_meta:
        x: [T0, D0]
      kernel_name: custom::f_double_out
- op: add.out
  kernels:
    - arg_meta: null
      kernel_name: custom::add_out
- func: demo::g.out(*, Tensor(a!) out) -> Tensor(a!)
  dispatch:
    CPU: custom::g_out
- func: demo::h.out(*, Tensor(a!) out) -> Tensor(a!)
  kernels: h_out
"""


def test_a_live_namespace_with_the_sources_of_its_kernels(project, imported):
    project.write("live.py", LIVE_LIBRARY)
    cpp = 'TORCH_LIBRARY_IMPL(demo, CUDA, m) { m.impl("f.second", &f_cuda); }'
    flags = "--load=live", "--declare=k.h"
    result = imported("torch.ops.demo", *flags, cpp=f"void f_cuda();\n{cpp}")
    second, first = result.entries.values()
    assert second["dispatch"] == {"CUDA": "f_cuda"}
    assert torch._C.parse_schema(second["func"]) == torch._C.parse_schema(
        "f.second(Tensor! x, Tensor(a!)[] y, Tensor!? z, float eps=1e-5) -> ()"
    )
    assert first == {
        "func": 'f(Tensor x, *, str mode="a", ScalarType? dtype=None) -> Tensor',
        "include": [],
        "tags": "pointwise",
        "autograd": "none",
        "dispatch": {},
    }
    assert "has kernels for CPU, CompositeExplicitAutograd\n" in result.text
    assert result.said("error") == [
        "torch.ops.demo: error: demo::g: unknown type `Future`"
    ]


def test_executorch_entries_keep_their_general_kernel(project, imported):
    result = imported(project.write("functions.yaml", EXECUTORCH))
    assert {name: entry["dispatch"] for name, entry in result.entries.items()} == {
        "f.out": {"CPU": "custom::f_out"},
        "g.out": {"CPU": "custom::g_out"},
        "h.out": {},
    }
    specialised, of_pytorch, malformed = result.said("error")
    assert "`custom::f_double_out` serves only some dtypes" in specialised
    assert "aten::add.out: it only adds a kernel" in of_pytorch
    assert "demo::h.out: expected a mapping" in malformed


def test_executorchs_quantized_operators(imported):
    file = outside_data("yaml/executorch-quantized.yaml")
    result = imported(file)
    assert result.code == 0
    assert [*result.entries.values()] == [
        {
            "func": entry["func"],
            "autograd": "none",
            "dispatch": {"CPU": entry["kernels"][0]["kernel_name"]},
        }
        for entry in yaml.safe_load(file.read_text())
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.cpp"], "missing.cpp does not exist"),
        (["empty.cpp"], "found no operator in empty.cpp"),
        (["ops.cpp", "--only=scael"], "did you mean `scale`?"),
        (["ops.cpp", "--load=x"], "--load has no effect"),
        (["ops.cpp", "-Inowhere"], "nowhere is not a folder"),
        (["ops.cpp", "-DA", "-UA"], "both -D and -U"),
        (["ops.cpp", "-D="], "cannot be a macro's name"),
        (["deep.cpp"], "nest too deep"),
        (["torch.ops.demo", "-DA"], "-I, -D and -U have no effect"),
        (["torch.ops.demo"], "torch.ops.demo has no operators"),
        (["torch.ops.demo", "--load=absent"], "No module named 'absent'"),
    ],
)
def test_what_cannot_be_done_exits_2(project, arguments, words):
    project.write("empty.cpp", "int main() {}")
    project.write("deep.cpp", f"#if {'(' * 600}A{')' * 600}\n#endif".replace("(", "(!"))
    project.write("ops.cpp", 'TORCH_LIBRARY(demo, m) { m.def("scale() -> ()"); }')
    outcome = project.run("import", *arguments)
    assert (outcome.code, outcome.out) == (2, "")
    assert words in outcome.err
