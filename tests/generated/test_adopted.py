"""`include` and `when`."""

import pytest
import torch


def test_a_kernel_takes_references_that_are_not_const(zoo):
    x = torch.zeros(2)
    assert zoo.old(x, None, [5, 6, 7], "ab") is x
    assert x.tolist() == [7, 7]
    assert torch.ops.zoo.old.refill(x, torch.ones(2), [], "").tolist() == [1, 1]


def test_a_kernel_has_its_own_lists_strings_and_results(zoo):
    x = torch.ones(1)
    given = {"many": [x, x], "some": [None, x], "n": 4, "flags": [True, False]}
    text, n, many = zoo.old(**given, dims=[2, 3], text="t", reals=[0.5])
    assert (text, n, [each is x for each in many]) == ("01 [2, 3] 10 t 0.5", 5, [1, 1])
    assert zoo.old(**given, dims=None, text=None, reals=[1])[0] == "01 [] 10 none 1"


def test_a_structured_kernel_may_be_a_template_of_the_librarys(zoo):
    x, out = torch.arange(3.0), torch.empty(0)
    assert zoo.old(x, by=2).tolist() == zoo.old(x, by=2, out=out).tolist() == [0, 2, 4]


def test_a_handwritten_kernel_stays_beside_a_generated_fake_and_form(zoo):
    x, out = torch.arange(3.0), torch.empty(3)
    assert zoo.old(x, negate=True, out=out).equal(-x)
    torch.library.opcheck(torch.ops.zoo.old.negate, (x,), {"negate": True})


def test_an_entry_exists_only_under_its_condition(zoo):
    assert torch.ops.zoo.sometimes.overloads() == ["present", "on_cpu"]
    assert zoo.sometimes(1) == "float"
    with pytest.raises(NotImplementedError, match="zoo::never is not registered"):
        zoo.never(1)


def test_a_kernel_exists_only_under_its_condition(zoo):
    with pytest.raises(NotImplementedError, match=r"SparseCPU .* leaves it out"):
        zoo.sometimes(torch.ones(1).to_sparse())


def test_cpp_passes_a_factory_its_options_as_one(zoo):
    assert zoo.sometimes(torch.ones(1, dtype=torch.int32)) == "int signed char float"


def test_a_kernel_registered_by_hand_runs_whichever_came_first(zoo):
    q = torch.quantize_per_tensor(torch.tensor([1.0, 2.0]), 0.5, 0, torch.quint8)
    assert zoo.by_hand(q).tolist() == zoo.by_hand(q, composite=True).tolist() == [1, 2]
    assert zoo.by_hand(torch.ones(2, device="meta")).shape == (7,)
    x = torch.ones(1, requires_grad=True)
    zoo.by_hand(x).backward()
    assert x.grad.item() == 3
    with torch.library._scoped_library("zoo", "FRAGMENT") as late:
        late.impl("twice", lambda q, times=2: q.dequantize(), "QuantizedCPU")
        assert zoo.twice(q).tolist() == [1, 2]
