"""Layers with a `forward` of their own keep it, and multiply by the packed weight."""

import copy
import pickle

import pytest
import torch
from torch import nn

import qops
from support.layers import (
    TOLERANCE,
    assert_same,
    converted_names,
    error,
    held_bytes,
    matrix_dtypes,
)
from support.stored_models import Casting, Transposed


class Doubled(nn.Linear):
    def forward(self, input):
        return 2 * super().forward(input)


class ByMatmul(nn.Linear):
    def forward(self, input):
        return input @ self.weight.T - self.bias


class ByKeyword(nn.Linear):
    def forward(self, input):
        weight = self.weight.float().t().transpose(-1, 0)
        return nn.functional.linear(input=input, weight=weight)


class Adapted(nn.Linear):
    gain = 1

    def __init__(self, inputs, outputs):
        super().__init__(inputs, outputs)
        self.gain = 3
        self.down = nn.Linear(inputs, 2)
        self.up = nn.Parameter(torch.randn(2, outputs))
        self.register_buffer("shift", torch.randn(outputs), persistent=False)

    def adapter(self, input):
        return self.down(input) @ self.up

    def forward(self, input):
        return self.gain * super().forward(input) + self.adapter(input) + self.shift


class Homemade(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.weight = nn.Parameter(torch.randn(outputs, inputs))

    def forward(self, input):
        return nn.functional.linear(input, self.weight)


KINDS = Casting, Transposed, Doubled, ByMatmul, ByKeyword, Adapted, Homemade
every_kind = pytest.mark.parametrize("kind", KINDS)


def operators(model, input):
    with torch.profiler.profile() as profile:
        model(input)
    return {event.name for event in profile.events() if "qops" in event.name}


@every_kind
@matrix_dtypes
@pytest.mark.parametrize("outputs", [8, 5])
def test_it_keeps_its_class_and_unpacks_nothing(kind, dtype, outputs):
    twin, input = kind(8, outputs), torch.randn(2, 3, 8)
    layer = qops.quantize_dynamic(twin, dtype=dtype)
    assert isinstance(layer, kind)
    assert isinstance(layer, qops.nn.Linear)
    assert (layer.in_features, layer.out_features) == (8, outputs)
    assert 0 < error(layer(input), twin(input)) < TOLERANCE[dtype]
    assert error(layer.weight, twin.weight) < TOLERANCE[dtype]
    suffix = "" if dtype == torch.int8 else "_fp16"
    assert operators(layer, input) == {f"qops::linear_dynamic{suffix}"}
    with pytest.raises(RuntimeError, match="cannot be changed"):
        layer.weight.data.T[0].zero_()


@every_kind
def test_it_is_copied_pickled_and_loaded(kind):
    twin, input = nn.Sequential(kind(8, 5)), torch.randn(3, 8)
    model = qops.quantize_dynamic(twin, {nn.Linear})
    with torch.device("meta"):
        skeleton = qops.quantize_dynamic(nn.Sequential(kind(8, 5)), {nn.Linear})
    assert skeleton.state_dict().keys() == model.state_dict().keys()
    skeleton.load_state_dict(model.state_dict(), assign=True)
    if kind is Adapted:
        skeleton[0].shift = twin[0].shift.clone()
    expected = model(input)
    for tensor in [*twin.parameters(), *twin.buffers()]:
        tensor.data.zero_()
    for other in (
        model,
        skeleton,
        copy.deepcopy(model),
        pickle.loads(pickle.dumps(model)),
    ):
        assert type(other[0]) is type(model[0])
        assert_same(other(input), expected)


@every_kind
def test_it_is_traced_without_unpacking(kind):
    layer, input = qops.quantize_dynamic(kind(8, 5)), torch.randn(2, 3, 8)
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, dynamic=True, backend="aot_eager")
    programs = [torch.export.export(layer, (input,), strict=s) for s in (False, True)]
    for traced in compiled, *(program.module() for program in programs):
        assert_same(traced(input), layer(input))
        assert operators(traced, input) == {"qops::linear_dynamic"}


def test_it_holds_no_float_weight():
    assert held_bytes(qops.quantize_dynamic(Transposed(512, 512))) < 1.1 * 512 * 512


def test_a_cast_to_the_inputs_dtype_unpacks_nothing():
    layer, input = qops.quantize_dynamic(Casting(8, 5)), torch.randn(3, 8).bfloat16()
    assert layer(input).dtype == torch.bfloat16
    assert operators(layer, input) == {"qops::linear_dynamic"}


class Switched(nn.Linear):
    squares = False

    def forward(self, input):
        return input @ (self.weight**2 if self.squares else self.weight).T


def test_a_branch_that_needs_the_values_gets_them():
    twin, input = Switched(8, 5), torch.randn(3, 8)
    layer = qops.quantize_dynamic(twin, dtype=torch.float16)
    twin.squares = layer.squares = True
    torch.compiler.reset()
    for run in layer, torch.compile(layer, fullgraph=True, backend="aot_eager"):
        assert error(run(input), twin(input)) < 2e-3


class Counting(nn.Linear):
    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.inputs = []
        self.register_buffer("calls", torch.tensor(0))

    def forward(self, input):
        self.inputs.append(input + torch.rand(1))
        self.calls += 1
        return super().forward(input)


def test_the_trial_leaves_no_trace():
    twin = Counting(4, 4)
    random = torch.get_rng_state()
    layer = qops.quantize_dynamic(twin)
    assert isinstance(layer, qops.nn.Linear)
    assert (twin.inputs, twin.calls, layer.inputs, layer.calls) == ([], 0, [], 0)
    assert torch.get_rng_state().equal(random)


class Normalized(nn.Linear):
    def forward(self, input):
        return input @ nn.functional.normalize(self.weight).T


class Gated(nn.Linear):
    def forward(self, input, gate):
        return super().forward(input) * gate


class Merging(nn.Linear):
    def train(self, mode=True):
        self.weight.data += 0
        return super().train(mode)


class Colliding(Doubled):
    def __init__(self, *sizes):
        super().__init__(*sizes)
        self.reduce_range = "its own meaning"


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (Normalized, "Normalized.forward needs the values of its weight"),
        (Gated, "Gated.forward failed on a trial input: TypeError"),
        (Merging, "Merging defines its own train"),
        (Colliding, "it has its own reduce_range"),
    ],
)
def test_one_that_cannot_use_a_packed_weight_stays(kind, words):
    twin = nn.Sequential(kind(4, 4), nn.Linear(4, 4))
    assert converted_names(qops.quantize_dynamic(twin)) == ["1"]
    assert words in qops.quantization_report(twin)["0"].reason


class Scaled(nn.Embedding):
    def forward(self, input):
        return super().forward(input) * 3


def test_a_tied_embedding_keeps_its_forward():
    twin, input = nn.Sequential(Scaled(9, 8), Casting(8, 9)), torch.arange(9)
    twin[1].weight = twin[0].weight
    model = qops.quantize_dynamic(twin)
    assert converted_names(model) == ["0", "1"]
    assert len(list(model.buffers())) == 1
    assert error(model(input), twin(input)) < 2e-3
