"""Version counters, and the backward that raises."""

from functools import partial

import pytest
import torch

from support.attached import check_attached


def leaf():
    return torch.ones(3, requires_grad=True)


def test_every_written_argument_has_its_version_bumped(zoo):
    first, item, maybe, source = tensors = [torch.zeros(2) for _ in range(4)]
    zoo.bump(first, [item], maybe, source)
    zoo.bump(first, [], None, source)
    assert [tensor._version for tensor in tensors] == [2, 1, 1, 0]
    assert [tensor[0].item() for tensor in tensors] == [2, 1, 1, 0]


def test_autograd_notices_a_saved_tensor_that_was_written(zoo):
    factor = torch.ones(3)
    product = leaf() * factor
    zoo.reverse(torch.ones(3), out=factor)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()


def test_an_inference_tensor_is_refused_before_it_is_written(zoo):
    with torch.inference_mode():
        frozen = zoo.bump_(torch.zeros(2))
    with pytest.raises(RuntimeError, match="inference tensor"):
        zoo.bump_(frozen)
    assert frozen.tolist() == [1, 1]


def through_a_view(zoo, x):
    base = x * 1
    zoo.bump_(base[1:])
    return base


def into_a_buffer(zoo, x):
    buffer = torch.zeros(3)
    zoo.bump(torch.zeros(3), [buffer], None, x)
    return buffer


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("zoo::twice", lambda zoo, x: zoo.twice(x)),
        ("zoo::twice", lambda zoo, x: zoo.double_it(x)),
        ("zoo::twice.view", lambda zoo, x: zoo.twice(x, view=True)),
        ("zoo::reverse.out", lambda zoo, x: zoo.reverse(x, out=torch.empty(3))),
        ("zoo::reverse.pair", lambda zoo, x: zoo.reverse(x, 2)[0]),
        ("zoo::bump_", lambda zoo, x: zoo.bump_(x * 1)),
        ("zoo::bump_", through_a_view),
        ("zoo::bump.buffers", into_a_buffer),
    ],
)
def test_backward_raises_and_names_the_operator(zoo, name, call):
    result = call(zoo, leaf())
    with pytest.raises(RuntimeError, match=f"{name} has no backward"):
        result.sum().backward()


def test_nothing_is_recorded_that_cannot_have_a_gradient(zoo):
    assert not zoo.reverse(leaf(), 2)[1].requires_grad
    assert not zoo.twice(torch.ones(3)).requires_grad
    with torch.no_grad():
        assert not zoo.twice(leaf()).requires_grad


def test_a_gradient_that_avoids_the_operator_is_computed(zoo):
    weight = leaf()
    (gradient,) = torch.autograd.grad((zoo.twice(leaf()) * weight).sum(), weight)
    assert gradient.tolist() == [2, 2, 2]


def test_a_view_shares_its_bases_version(zoo):
    base = torch.zeros(3)
    zoo.twice(base, view=True).add_(1)
    assert base._version == 1


@pytest.mark.parametrize("part", [lambda x: x, lambda x: x[1:]])
def test_a_leaf_that_requires_grad_is_not_written(zoo, part):
    x = leaf()
    with pytest.raises(RuntimeError, match="cannot write to a leaf"):
        zoo.bump_(part(x))
    assert x.tolist() == [1, 1, 1]


def test_forward_mode_raises(zoo):
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(torch.ones(3), torch.ones(3))
        with pytest.raises(NotImplementedError, match="zoo::twice has no forward-mode"):
            zoo.twice(dual)


def test_a_forward_pass_that_needs_grad_compiles(zoo):
    compiled = torch.compile(
        lambda x: zoo.reverse(x * 2), fullgraph=True, backend="aot_eager"
    )
    result = compiled(leaf())
    assert result.tolist() == [2, 2, 2]
    with pytest.raises(RuntimeError, match="zoo::reverse has no backward"):
        result.sum().backward()


def test_a_composite_has_the_gradient_of_its_parts(zoo):
    x = leaf()
    zoo._twice(x).sum().backward()
    assert x.grad.tolist() == [2, 2, 2]


def test_autograd_none_leaves_room_for_a_backward(zoo):
    with torch.library._scoped_library("zoo", "FRAGMENT") as library:
        assert not torch._C._dispatch_has_kernel_for_dispatch_key(
            "zoo::twice.free", "Autograd"
        )
        torch.library.register_autograd(
            "zoo::twice.free", lambda _, grad: grad * 5, lib=library
        )
        x = leaf()
        zoo.twice(x, free=True).sum().backward()
    assert x.grad.tolist() == [5, 5, 5]


@pytest.mark.parametrize("name", ["twice", "reverse"])
def test_what_an_attached_backward_does_not_cover_raises(zoo, name):
    forms = (partial(getattr(zoo, each), free=True) for each in (name, f"{name}_"))
    check_attached(getattr(torch.ops.zoo, name).free, *forms)
