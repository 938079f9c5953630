"""How exact the kernels of a `formula:` are, and what their bits never depend on."""

import ctypes
import math
import os
import random
import shutil
import sys

import pytest
import torch

from support import algebra
from support.algebra import instruction
from support.building import COMPILER, run
from support.codes import scattered
from support.paths import ROOT

FLOAT8 = [torch.float8_e4m3fn, torch.float8_e5m2]
SMALL_FLOATS = [*FLOAT8, torch.float16, torch.bfloat16]


@pytest.fixture(scope="module")
def ops():
    algebra.generated_test("stable")
    return torch.ops.algebra_stable


def computed(ops, text, x):
    return ops.g.run(x, x, x, instruction(text))[0]


def every_code(dtype):
    bits = torch.int8 if dtype.itemsize == 1 else torch.int16
    return torch.arange(256**dtype.itemsize).to(bits).view(dtype)


def assert_same(a, b):
    a, b = a.double(), b.double()
    assert ((a == b) & (a.signbit() == b.signbit()) | a.isnan() & b.isnan()).all()


@pytest.mark.parametrize("wide", [torch.float32, torch.float64], ids=str)
@pytest.mark.parametrize("dtype", SMALL_FLOATS, ids=str)
def test_every_code_of_a_small_float_is_read_and_rounded_as_by_torch(ops, dtype, wide):
    codes = every_code(dtype)
    assert_same(ops.f.to(codes, dtype=wide), codes)
    finite = codes.double()[codes.double().isfinite()].unique()
    ties = ((finite[1:] + finite[:-1]) / 2).float()
    beside = [ties.nextafter(torch.tensor(end)) for end in (-math.inf, math.inf)]
    ends = torch.tensor([3.4e38, math.inf, math.nan, 0.0, 1e-45])
    x = torch.cat([finite.float(), ties, *beside, ends, -ends]).to(wide)
    limit = torch.finfo(dtype).max if dtype in FLOAT8 else math.inf
    expected = x.clamp(-limit, limit).to(dtype)
    assert_same(ops.f.to(x, dtype=dtype), expected)
    assert_same(ops.f.via(x, via=dtype), expected)


@pytest.mark.parametrize("source", [torch.float32, torch.float64, torch.int64], ids=str)
@pytest.mark.parametrize(
    "dtype", [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64], ids=str
)
def test_a_cast_to_an_integer_saturates(ops, source, dtype):
    values = [0.9, 1.5, 127.5, 129, 256, 4e4, 2.0**31, 2.0**62]
    values += [2.0**63, 1e30, math.inf, math.nan] * source.is_floating_point
    x = torch.tensor(values + [-value for value in values]).to(source)
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    expected = [0 if math.isnan(v) else int(min(max(v, low), high)) for v in x.tolist()]
    assert ops.f.to(x, dtype=dtype).tolist() == expected
    assert ops.f.via(x, via=dtype).equal(torch.tensor(expected).float())


@pytest.mark.parametrize("name", algebra.FUNCTIONS)
def test_each_function_is_within_4_units_in_the_last_place(ops, name):
    everywhere = torch.arange(-(2**31), 2**31, 16411).int().view(torch.float32)
    spans = torch.linspace(-110, 110, 100_001), torch.linspace(-1, 1, 1_000_001)
    x = torch.cat([everywhere, *spans])
    x = x[x > -87] if name == "sigmoid" else x  # Below, it is 0, as in torch.
    exact = getattr(torch, name)(x.double())
    result, nearest = computed(ops, f"x.{name}()", x), exact.float()
    is_finite = nearest.isfinite()
    assert_same(result[~is_finite], nearest[~is_finite])
    unit = torch.exp2(exact.abs().clamp(min=2.0**-126).log2().floor() - 23)
    errors = ((result - exact).abs() / unit)[is_finite]
    assert errors.max() <= 4, x[is_finite][errors.argmax()]


@pytest.mark.parametrize("length", [1, 2, 31, 33, 1023, 1025, 8193, 70_001, 1_000_000])
def test_a_sum_of_any_length_loses_no_more_than_that_of_torch(ops, length):
    torch.manual_seed(0)
    x = torch.rand(max(min(64, 2_000_000 // length), 2), length) + 0.1
    exact = x.double().sum(-1)
    for ours, theirs in [
        (computed(ops, "x.sum(-1, keepdim=True)", x)[:, 0], x.sum(-1)),
        (computed(ops, "torch.sum(x, 0)", x.T.contiguous()), x.T.contiguous().sum(0)),
    ]:
        ours, theirs = (
            ((each - exact) / exact).abs().mean() for each in (ours, theirs)
        )
        # Below one rounding, which of them is nearer is chance.
        assert ours <= max(theirs, 2.0**-24)
    assert computed(ops, "x.amin(-1, keepdim=True)", x).equal(x.amin(-1, keepdim=True))


ROWWISE = ["F.softmax(x, -1)", "x.var(-1, keepdim=True)", "F.normalize(x, dim=-1)"]


@pytest.mark.parametrize(
    "dtype", [torch.float32, torch.bfloat16, torch.double], ids=str
)
@pytest.mark.parametrize("shape", [(70, 7), (300, 130), (9, 2100), (3, 40_000)])
def test_bits_depend_on_neither_strides_nor_batch_nor_threads(ops, shape, dtype):
    generator, threads = random.Random(0), torch.get_num_threads()
    x = torch.randn(shape).to(dtype)
    for text in *ROWWISE, "torch.mean(x, 0)", "x.sum()":
        expected = computed(ops, text, x)
        for other in x.T.contiguous().T, scattered(x, generator):
            assert computed(ops, text, other).equal(expected), text
        if text in ROWWISE:
            assert computed(ops, text, x[-1]).equal(expected[-1]), text
            assert computed(ops, text, x[1:3]).equal(expected[1:3]), text
        try:
            torch.set_num_threads(1 if threads > 1 else 2)
            assert computed(ops, text, x).equal(expected), text
        finally:
            torch.set_num_threads(threads)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_strides_do_not_decide_which_zero_is_the_greatest(ops, dtype):
    torch.manual_seed(0)
    x = (torch.randn(40, 5000) * 0).to(dtype)
    for text in "x.amin(-1, keepdim=True)", "x.amax(-1, keepdim=True)":
        assert_same(computed(ops, text, x), computed(ops, text, x.T.contiguous().T))


DIGESTS = """
import hashlib, re, torch, algebra_stable
from support.algebra import ELEMENTWISE, REDUCING, instruction

def show(*results):
    for result in results:
        print(hashlib.sha1(result.double().nan_to_num(7).numpy()).hexdigest())

torch.manual_seed(0)
ops = torch.ops.algebra_stable
for dtype in torch.float32, torch.bfloat16, torch.float16:
    x, y, z = (torch.randn(3, 1100).to(dtype) * 3 for _ in range(3))
    for text in ELEMENTWISE + REDUCING:
        if not re.search(r"bitwise|[&|^~]|x (<<|>>)", text):
            show(ops.g.run(x, y, z, instruction(text))[0])
    for number in range(5):
        show(*getattr(ops.g, f"random{number}")(x, y, z))
    show(ops.f.pack(x, step=0.5), ops.f.to(x, dtype=torch.float8_e4m3fn))
"""


def test_every_instruction_set_gives_the_same_bits():
    paths = {"PYTHONPATH": f"{algebra.site('stable')}:{ROOT / 'tests'}"}
    sets = ["", "portable"]
    sets += ["avx2"] * (torch.backends.cpu.get_cpu_capability() == "AVX512")
    printed = [
        run(
            *(sys.executable, "-c", DIGESTS),
            env=os.environ | paths | {"ALGEBRA_STABLE_ISA": isa},
        ).split()
        for isa in sets
    ]
    assert len(set(printed[0])) > 200
    assert all(each == printed[0] for each in printed)


def test_neon_gives_the_same_bits(tmp_path):
    if not (shutil.which("aarch64-linux-gnu-g++") and shutil.which("qemu-aarch64")):
        pytest.skip("needs `apt-get install g++-aarch64-linux-gnu qemu-user`")
    flags = "-std=c++20", "-ffp-contract=off", "-I", ROOT / "generated/include"
    flags += ROOT / "tests/generated/formula_digests.cpp", "-o"
    run(*COMPILER, *flags, tmp_path / "here")
    run("aarch64-linux-gnu-g++", "-static", *flags, tmp_path / "arm")
    digests = run(tmp_path / "here").split()
    assert len(set(digests)) > 40
    assert run("qemu-aarch64", tmp_path / "arm").split() == digests


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_norm_runs_in_its_own_fused_loops(ops, dtype):
    library = ctypes.CDLL(algebra.site("stable") / "algebra_stable/_C.abi3.so")
    x, weight = torch.randn(9, 256).to(dtype), torch.randn(256).to(dtype)
    ops.f.norm(x, weight, eps=1e-6)
    # Three passes over a row, and a step after each reduction.
    assert library.steps_of_last_call(True) == 5
    # One copies the scales to their result.
    assert library.steps_of_last_call(False) <= 1
    ops.f.norm(x.double(), weight, eps=1e-6)
    assert library.steps_of_last_call(False) > 5
