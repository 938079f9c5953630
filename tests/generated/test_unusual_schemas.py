"""Schemas that torch takes and few libraries write, through to the compiler."""

import json
import sys
from pathlib import Path

import torch

from opsmith.schema.table import ROWS
from support.building import COMPILER, TORCH_HEADERS, check_syntax, run

ALIKE = """
- func: a_b.c(Tensor x) -> Tensor
  meta: return x.new_empty(1)
  dispatch: {CPU: first}
- func: a.b_c(Tensor x, SymInt n=1, SymInt[2] more=1) -> Tensor
  meta: return x.new_empty(n + more[1])
  dispatch: {CPU: second}
"""


def test_defaults_and_names_compile(project):
    dtypes = enumerate(ROWS["ScalarType"].constants)
    entries = f"""{ALIKE}
- func: a_b_c(Tensor x) -> None
- func: p_q.r(Tensor x) -> Tensor
  pointwise: x + 1
- func: p.q_r(Tensor x) -> Tensor
  pointwise: x + 2
- func: f(int a=None, Tensor b=None, Device? d="cpu", bool[2] e=True, bool[] f=[False]) -> ()
- func: g({", ".join(f"ScalarType t{n}={name}" for n, name in dtypes)}) -> ()
"""
    assert project.run("generate", yaml=entries).code == 0
    generated = project.folder / "generated"
    check_syntax(generated, sorted(generated.glob("src/ops/*.cpp")))
    stubs = (generated / "python/_ops.pyi").read_text()
    assert "a: int | None = None" in stubs
    for flags in ((), ("--forward",)):
        changed = project.write(
            "old.yaml", entries.replace("a=None", "a=None, int z=1")
        )
        assert project.run("compat", "--against", changed, *flags).code == 1


STABLE = """
- func: twice(SymInt n) -> int
  formerly: doubled
  dispatch: {CompositeExplicitAutograd: twice}
- func: mix(SymInt[] sizes, SymInt? more, float? c=1, int b=True, bool d=0) -> SymInt[]
  dispatch: {CompositeExplicitAutograd: mix}
- func: nothing(int n=None) -> None
  dispatch: {CompositeExplicitAutograd: nothing}
"""
KERNELS = """
namespace demo::native {
int64_t twice(int64_t n) { return 2 * n; }
std::vector<int64_t> mix(const std::vector<int64_t>& sizes, std::optional<int64_t> more,
                         std::optional<double> c, int64_t b, bool d) {
  return {sizes[1], more.value_or(-1), static_cast<int64_t>(*c), b, d};
}
void nothing(int64_t) {}
void first(const opsmith::Tensor&, const opsmith::Tensor&) {}
void second(const opsmith::Tensor&, int64_t, const std::vector<int64_t>&,
            const opsmith::Tensor&) {}
}
"""
CALLS = """
import pytest, torch
torch.ops.load_library("library.so")
ops, x = torch.ops.demo, torch.ones(3)
assert (ops.twice(4), ops.doubled(5), ops.nothing(1)) == (8, 10, None)
assert ops.mix([5, 6], 7) == [6, 7, 1, 1, 0]
assert (len(ops.a_b.c(x)), len(ops.a.b_c(x))) == (1, 2)
with pytest.raises(RuntimeError):
    ops.nothing()
"""


def test_they_run_under_the_stable_abi(project):
    project.write("pyproject.toml", '[tool.opsmith]\nnamespace="demo"\nabi="stable"')
    assert project.run("generate", yaml=ALIKE + STABLE).code == 0
    listed = json.loads(Path("generated/sources.json").read_text())
    unity = "".join(f'#include "generated/{name}"\n' for name in listed["sources"])
    flags = [f"-D{name}={value}" for name, value in listed["define_macros"]]
    flags += ["-std=c++20", "-shared", "-fPIC", "-Igenerated/include"]
    flags += [f"-I{TORCH_HEADERS}", f"-L{Path(torch.__file__).parent}/lib"]
    source = project.write("library.cpp", unity + KERNELS)
    run(*COMPILER, *flags, source, "-ltorch_cpu", "-o", "library.so")
    run(sys.executable, "-c", CALLS)
