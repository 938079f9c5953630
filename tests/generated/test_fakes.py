"""Operators whose kernels allocate: `structured: False`, and `fake:`."""

import pytest
import torch

X = torch.tensor([0.0, 3.0, 0.0, 4.0, 5.0])


def test_the_rule_checks_before_the_kernel_allocates(zoo):
    assert zoo.find(X).tolist() == [1, 3, 4]
    assert zoo.find(X, out=torch.empty(0, dtype=torch.int64)).tolist() == [1, 3, 4]
    with pytest.raises(RuntimeError, match="zoo::find: self must have one dimension"):
        zoo.find(X[None])


def test_a_size_that_depends_on_data_compiles_and_exports(zoo):
    class Model(torch.nn.Module):
        def forward(self, x):
            return zoo.find(x) * 2

    compiled = torch.compile(Model(), fullgraph=True, dynamic=True, backend="aot_eager")
    exported = torch.export.export(Model(), (X,))
    assert [bounds.upper for bounds in exported.range_constraints.values()] == [5]
    for run in compiled, exported.module():
        assert run(X).tolist() == [2, 6, 8]
        assert run(X * 0).tolist() == []
    with pytest.raises(NotImplementedError, match="depends on data"):
        zoo.find(X.to("meta"))


def test_a_rule_gives_lists_and_optionals(zoo):
    parts, rest = zoo.find(X.to("meta"), 2, True)
    assert [tensor.shape for tensor in (*parts, rest)] == [(2,), (2,), (1,)]
    assert zoo.find(X.to("meta"), 2, False)[1] is None
    with pytest.raises(RuntimeError, match=r"zoo::find\.parts: division by zero"):
        zoo.find(X, 0, True)


def test_opcheck(zoo):
    find = torch.ops.zoo.find
    for call in (
        (find.default, (X,)),
        (find.helped, (), {"helped": X}),
        (find.parts, (X, 2, True)),
        (find.count, (X,), {"count": True}),
    ):
        assert set(torch.library.opcheck(*call).values()) == {"SUCCESS"}


def test_a_python_fake_that_is_missing_names_itself(zoo):
    with torch.library._scoped_library("zoo_scratch", "DEF") as library:
        library.define("lost(Tensor x) -> Tensor")
        zoo._fakes.register("zoo_scratch::lost", ".fakes:lost")
        with pytest.raises(
            RuntimeError, match=r"zoo_scratch::lost: cannot load its fake \.fakes:lost"
        ):
            torch.ops.zoo_scratch.lost(X.to("meta"))
