"""What must hold for an entry with `autograd: none`, once a backward is attached."""

import pytest
import torch
from torch.autograd import forward_ad


def check_attached(op, function, in_place):
    """`function` has an `out=` form. Both take one vector."""
    with torch.library._scoped_library(op.namespace, "FRAGMENT") as library:
        torch.library.register_autograd(op, lambda _, grad: grad * 5, lib=library)
        x, ones = torch.ones(3, requires_grad=True), torch.ones(3)
        function(x).sum().backward()
        assert x.grad.tolist() == [5, 5, 5]

        for result in in_place(x * 1), function(x, out=torch.empty(3)):
            with pytest.raises(NotImplementedError, match="has no backward"):
                result.sum().backward()

        saved = torch.ones(3)
        product = x * saved
        function(ones, out=saved)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            product.sum().backward()

        for call in function, lambda x: in_place(x * 1):
            with pytest.raises(NotImplementedError, match="no forward-mode"):
                torch.func.jvp(call, (ones,), (ones,))
            with (
                forward_ad.dual_level(),
                pytest.raises(NotImplementedError, match="no forward-mode"),
            ):
                call(forward_ad.make_dual(ones, ones))
