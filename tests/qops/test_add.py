import random

import pytest
import torch

import qops
from support import codes
from support.codes import every_code_dtype, random_codes, wrap

both_operators = pytest.mark.parametrize("name", ["add", "add_relu"])


def in_float32(name, a, b, scale, zero_point):
    total = codes.dequantize(*a) + codes.dequantize(*b)
    total = total.relu() if name == "add_relu" else total
    return codes.quantize(total, scale, zero_point, a[0].dtype)


def in_float64(name, a, b, scale, zero_point):
    total = sum((each.double() - zero) * (own / scale) for each, own, zero in (a, b))
    total = total.relu() if name == "add_relu" else total
    return (total.round() + zero_point).clamp(-(2**31), 2**31 - 1).int()


@both_operators
@pytest.mark.parametrize("length", [1, 31, 32, 1000])
def test_int32_codes_keep_every_bit(name, length):
    a, b = random_codes((2, length), torch.int32) // 2
    a[0], b[0] = 100_000_001, 0
    exact = a + b if name == "add" else (a + b).relu()
    assert getattr(qops, name)(a, 1, 0, b, 1, 0, 1, 0).equal(exact)
    found = getattr(qops, name)(wrap(a, 0.1, 0), wrap(b, 0.1, 0), 0.1, 0)
    assert found.int_repr().equal(exact)
    arguments = (a, 0.3, -(2**31)), (b, 0.7, 2**31 - 1), 0.11, 2**30
    found = getattr(qops, name)(*arguments[0], *arguments[1], *arguments[2:])
    assert found.equal(in_float64(name, *arguments))


@both_operators
@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8], ids=str)
@pytest.mark.parametrize(
    "scales",
    [
        (0.1, 0.1, 0.2),  # every other sum is a tie
        (0.037, 0.011, 0.041),
        (1.0, 1e-4, 3.0),
        (1.2701, 1.2699, 0.01),  # the most cancellation that float32 is trusted with
        (1000.01, 1000.0, 0.001),  # and far more
        (3e37, 2e37, 4e37),
        (2e-38, 3e-38, 4e-38),
    ],
)
def test_every_pair_of_codes(name, dtype, scales):
    low, high = torch.iinfo(dtype).min, torch.iinfo(dtype).max
    a, b = torch.cartesian_prod(*[torch.arange(low, high + 1)] * 2).to(dtype).unbind(1)
    assert len(a) == 65_536
    (a_scale, b_scale, scale), middle = scales, (low + high + 1) // 2
    for a_zero, b_zero, zero in (
        (middle, middle, middle),
        (low, high, middle + 7),
        (high, low + 3, low),
    ):
        real = (a.double() - a_zero) * a_scale + (b.double() - b_zero) * b_scale
        real = real.relu() if name == "add_relu" else real
        result = getattr(qops, name)(
            a, a_scale, a_zero, b, b_scale, b_zero, scale, zero
        )
        assert (result - (real / scale + zero).clamp(low, high)).abs().max() <= 0.51

        qa, qb = wrap(a, a_scale, a_zero), wrap(b, b_scale, b_zero)
        assert getattr(qops, name)(qa, qb, scale, zero).int_repr().equal(result)
        if scale in (0.2, 0.041, 3.0):
            exact = in_float32(
                name, (a, a_scale, a_zero), (b, b_scale, b_zero), scale, zero
            )
            assert result.equal(exact)
            theirs = getattr(torch.ops.quantized, name)(qa, qb, scale, zero).int_repr()
            assert (result.int() - theirs.int()).abs().max() <= 1


@both_operators
@every_code_dtype
def test_broadcasting_and_any_strides(name, dtype):
    generator = random.Random(0)
    for _ in range(150):
        shape = [
            generator.choice([0, 1, 2, 3, 3, 5, 7, 33])
            for _ in range(generator.randint(0, 4))
        ]
        a, b = (
            random_codes(
                [generator.choice([n, n, 1]) for n in shape][generator.randint(0, 1) :],
                dtype,
            )
            for _ in range(2)
        )
        define = in_float64 if dtype == torch.int32 else in_float32
        expected = define(name, (a, 0.3, 4), (b, 0.2, 9), 0.45, 11)
        a, b = codes.scattered(a, generator), codes.scattered(b, generator)
        assert getattr(qops, name)(a, 0.3, 4, b, 0.2, 9, 0.45, 11).equal(expected)
        out = wrap(codes.scattered(torch.zeros_like(expected), generator), 1.0, 0)
        getattr(qops, name)(wrap(a, 0.3, 4), wrap(b, 0.2, 9), 0.45, 11, out=out)
        assert (out.q_scale(), out.q_zero_point()) == (0.45, 11)
        assert out.int_repr().equal(expected)


@pytest.mark.parametrize("b_shape", [(301, 1001), (1001,), (301, 1), ()])
@pytest.mark.parametrize("threads", [1, 2, 3])
def test_large_inputs_on_any_number_of_threads(b_shape, threads):
    a, b = random_codes((1001, 301), torch.uint8).t(), random_codes(
        b_shape, torch.uint8
    )
    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        result = qops.add(a, 0.3, 4, b, 0.2, 9, 0.45, 11)
    finally:
        torch.set_num_threads(before)
    assert result.equal(in_float32("add", (a, 0.3, 4), (b, 0.2, 9), 0.45, 11))


def test_channels_last_is_kept():
    image = random_codes((2, 3, 4, 5), torch.int8).contiguous(
        memory_format=torch.channels_last
    )
    bias = random_codes((3, 1, 1), torch.int8)
    for a, b in (image, bias), (bias, image):
        assert qops.add(a, 1, 0, b, 1, 0, 2, 0).stride() == image.stride()


def test_out_may_be_an_input_or_overlap_one():
    a, b = random_codes((100,), torch.uint8), random_codes((100,), torch.uint8)
    expected = in_float32("add", (a, 0.3, 4), (b, 0.2, 9), 0.45, 11)
    qa = wrap(a, 0.3, 4)
    assert qops.add(qa, wrap(b, 0.2, 9), 0.45, 11, out=qa).int_repr().equal(expected)
    memory = torch.cat([a, a[:40]])
    assert qops.add(memory[:100], 0.3, 4, b, 0.2, 9, 0.45, 11, out=memory[40:]).equal(
        expected
    )


def test_what_add_refuses():
    a = wrap(random_codes((2, 3), torch.uint8), 0.1, 0)
    per_channel = torch.quantize_per_channel(
        torch.ones(3), torch.ones(3), torch.zeros(3).long(), 0, torch.quint8
    )
    for b, message in [
        (
            wrap(random_codes((3,), torch.int8), 0.1, 0),
            "a is torch.quint8 but b is torch.qint8",
        ),
        (a[:, :2], r"the shapes \[2, 3\] and \[2, 2\] cannot be broadcast"),
        (torch.ones(3), "b must be a quantized tensor, but is torch.float32"),
        (per_channel, "b must be quantized per tensor"),
    ]:
        with pytest.raises(RuntimeError, match=f"qops::add: {message}"):
            qops.add(a, b, 0.1, 0)
    with pytest.raises(
        NotImplementedError, match=r"no kernel for CPU tensors.*`a_scale`"
    ):
        qops.add(a.int_repr(), a.int_repr(), 0.1, 0)
