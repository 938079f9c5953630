import math
import random

import pytest
import torch
import torch.nn.functional as F

import qops
from support.codes import scattered
from support.embeddings import PREPACK, both_formats, decode, packed
from support.gemm import threads

WIDTHS = [
    1,
    2,
    3,
    7,
    8,
    9,
    15,
    16,
    17,
    24,
    33,
    47,
    56,
    57,
    63,
    64,
    65,
    120,
    128,
    203,
    301,
]
W = torch.tensor([[0.0, 15], [15, 30], [30, 45]])


def awkward_rows(width):
    """Rows of every magnitude that float16 holds, some narrow and some constant."""
    sizes = 10 ** torch.linspace(-9, 4, 200)[:, None]
    narrow = torch.randn(200, width) * 1e-4 + torch.randn(200, 1) * 50
    ties = torch.randint(0, 31, (50, width)) / 2
    constant = torch.tensor([[0.0], [1.0], [-0.3], [0.1], [65519.0]]).expand(-1, width)
    return torch.cat([torch.randn(200, width) * sizes, narrow, ties, constant])


@pytest.mark.parametrize("word", ["byte", "4bit"])
@pytest.mark.parametrize("width", [2, 6, 32, 70])
def test_tables_are_torchs_byte_for_byte(word, width):
    def both(action, argument):
        name = f"embedding_bag_{word}_{action}"
        return getattr(qops, name)(argument), getattr(torch.ops.quantized, name)(
            argument
        )

    weight = awkward_rows(width)
    for dtype in torch.float32, torch.float16:
        # Which of 0 and -0 is a row's minimum depends on the width of torch's vectors.
        ours, theirs = both("prepack", weight.to(dtype) + 0.0)
        assert ours.equal(theirs)
    # torch fuses the multiplication and the addition.
    ours, theirs = both("unpack", theirs)
    assert ((ours - theirs).abs() <= 3e-7 * weight.abs().amax(1, keepdim=True)).all()


@both_formats
@pytest.mark.parametrize("width", [0, *WIDTHS])
def test_unpacking_and_lookups_decode_the_bytes(bits, width):
    weight = torch.randn(11, width)
    table, values = packed(weight, bits)
    assert ((values - weight).abs() <= 4 / (2**bits - 1)).all()
    if bits == 8:
        assert qops.embedding_bag_byte_unpack(table).equal(values)
    else:
        assert qops.embedding_bag_4bit_unpack(table, width).equal(values)
    for shape in (), (0,), (30,), (2, 0), (3, 2, 4):
        indices = torch.randint(11, shape)
        for dtype in torch.int32, torch.int64:
            found = qops.embedding(
                table, indices.to(dtype), bits=bits, embedding_dim=width
            )
            assert found.equal(values[indices])


@both_formats
def test_tables_may_be_stacked_strided_or_empty(bits):
    unpack = (
        qops.embedding_bag_byte_unpack if bits == 8 else qops.embedding_bag_4bit_unpack
    )
    weight, generator = torch.randn(3, 5, 6), random.Random(0)
    table, values = packed(weight.flatten(0, 1), bits)
    for _ in range(5):
        stacked = PREPACK[bits](scattered(weight, generator))
        assert stacked.equal(table.unflatten(0, (3, 5)))
        assert unpack(scattered(stacked, generator)).equal(values.view(3, 5, 6))
    assert unpack(PREPACK[bits](torch.empty(0, 6))).shape == (0, 6)
    assert PREPACK[bits](weight.bfloat16()).equal(
        PREPACK[bits](weight.bfloat16().float())
    )


@both_formats
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags_agree_with_the_float_operator(bits, mode):
    generator = random.Random(0)
    for width in WIDTHS * 2:
        rows = generator.choice([1, 3, 50])
        table, values = packed(torch.randn(rows, width), bits)
        sizes = generator.choices(
            [0, 0, 1, 2, 9, 64, 65, 150], k=generator.randint(1, 6)
        )
        indices = torch.randint(rows, (sum(sizes),))
        options = {
            "mode": mode,
            "include_last_offset": generator.random() < 0.5,
            "padding_idx": generator.choice([None, 0, -1]),
        }
        offsets = torch.tensor([0, *sizes]).cumsum(0)
        offsets = offsets if options["include_last_offset"] else offsets[:-1]
        if mode == "sum" and generator.random() < 0.5:
            options["per_sample_weights"] = scattered(
                torch.randn(len(indices)), generator
            )
        expected = F.embedding_bag(indices, values, offsets, **options)

        indices, offsets = (
            scattered(each.to(generator.choice([torch.int32, torch.int64])), generator)
            for each in (indices, offsets)
        )
        table = scattered(table, generator)
        found = qops.embedding_bag(
            table, indices, offsets, **options, bits=bits, embedding_dim=width
        )
        tolerance = {"sum": 5e-4, "mean": 1e-5, "max": 0}[mode]
        torch.testing.assert_close(found, expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize(("bits", "word"), [(8, "byte"), (4, "4bit")])
def test_sums_agree_with_torchs_quantized_kernel(bits, word):
    table = getattr(torch.ops.quantized, f"embedding_bag_{word}_prepack")(
        torch.randn(99, 40)
    )
    indices, offsets = torch.randint(99, (200,)), torch.tensor([0, 3, 3, 90])
    peer = getattr(torch.ops.quantized, f"embedding_bag_{word}_rowwise_offsets")
    torch.testing.assert_close(
        qops.embedding_bag(table, indices, offsets, bits=bits),
        peer(table, indices, offsets),
        rtol=0,
        atol=2e-4,
    )


@both_formats
@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [45.0, 75]),
        ({"mode": "mean"}, [22.5, 37.5]),
        ({"mode": "max"}, [30.0, 45]),
        ({"padding_idx": 1}, [30.0, 45]),
        ({"padding_idx": 1, "mode": "mean"}, [30.0, 45]),
        ({"padding_idx": -1, "mode": "max"}, [15.0, 30]),
    ],
)
def test_what_torchs_quantized_kernel_gets_wrong(bits, options, expected):
    found = qops.embedding_bag(
        PREPACK[bits](W), torch.tensor([[1, 2]]), bits=bits, **options
    )
    torch.testing.assert_close(found, torch.tensor([expected]))


@both_formats
def test_rows_of_indices_are_bags(bits):
    table, values = packed(torch.randn(9, 10), bits)
    indices, weights = torch.randint(9, (5, 4)).t(), torch.randn(4, 5)
    found = qops.embedding_bag(table, indices, per_sample_weights=weights, bits=bits)
    torch.testing.assert_close(found, (values[indices] * weights[..., None]).sum(1))
    assert qops.embedding_bag(table, indices[:, :1], bits=bits).equal(
        values[indices[:, 0]]
    )
    assert qops.embedding_bag(table, indices[:, :0], bits=bits).equal(
        torch.zeros(4, 10)
    )
    assert qops.embedding_bag(table, indices[:0], bits=bits).shape == (0, 10)


def test_indices_outside_every_bag_are_not_read():
    table, indices = PREPACK[8](W), torch.tensor([1, 99])
    found = qops.embedding_bag(
        table, indices, torch.tensor([0, 1]), include_last_offset=True
    )
    torch.testing.assert_close(found, W[1:2])
    assert qops.embedding_bag(table, indices, indices[:0]).shape == (0, 2)


@both_formats
def test_a_long_bag_stays_accurate(bits):
    table, values = packed(torch.randn(500, 16), bits)
    indices = torch.randint(500, (1, 100_000))
    exact = values.double()[indices].sum(1)
    error = qops.embedding_bag(table, indices, bits=bits) - exact
    assert error.abs().max() < 2e-5 * exact.abs().max()


@both_formats
def test_a_table_too_large_for_the_cache(bits):
    table, values = packed(torch.randn(50, 200), bits)
    indices = torch.randint(50 * 1000, (9, 70))
    found = qops.embedding_bag(table.repeat(1000, 1), indices, mode="max", bits=bits)
    assert found.equal(values[indices % 50].amax(1))


@both_formats
def test_threads_change_nothing(bits):
    weight, indices = torch.randn(4000, 70), torch.randint(4000, (9000,))
    offsets = (
        torch.randint(9001, (300,)).sort().values.index_fill(0, torch.tensor(0), 0)
    )

    def results(count):
        with threads(count):
            table = PREPACK[bits](weight)
            bags = qops.embedding_bag(table, indices, offsets, bits=bits)
            return table, bags, qops.embedding(table, indices, bits=bits)

    torch.testing.assert_close(results(3), results(1), rtol=0, atol=0)


@both_formats
@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_a_row_that_is_not_finite_is_named(bits, value):
    for column in 0, 3, 19:
        weight = torch.ones(5, 20)
        weight[2:4, column] = value
        with pytest.raises(RuntimeError, match=f"row 2 of weight runs from .*{value}"):
            PREPACK[bits](weight)


@pytest.mark.parametrize(
    ("bits", "row"), [(4, [-70000.0, 0]), (4, [0, 1e6]), (8, [-3e38, 3e38])]
)
def test_a_row_that_the_format_cannot_hold_is_named(bits, row):
    with pytest.raises(RuntimeError, match=r"row 1 of weight runs from \S+ to"):
        PREPACK[bits](torch.tensor([[0, 1], row]))


@both_formats
@pytest.mark.parametrize("width", [0, 5, 130])
@pytest.mark.parametrize("index", [-1, 3, 2**31 - 1, 2**32, -(2**63), 2**63 - 1])
def test_an_index_out_of_range_is_named(bits, width, index):
    table = PREPACK[bits](torch.randn(3, width))
    indices = torch.zeros(
        1, 100, dtype=torch.int32 if abs(index) < 2**31 else torch.int64
    )
    indices[0, 70] = index
    for operator in qops.embedding, qops.embedding_bag:
        with pytest.raises(
            IndexError, match=f"index {index}, at position 70 .* 3 rows"
        ):
            operator(table, indices, bits=bits, embedding_dim=width)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"offsets": torch.tensor([1])}, r"offsets\[0\] must be 0, but is 1"),
        ({"offsets": torch.tensor([0, 2, 1])}, r"offsets\[2\] is 1 after 2"),
        ({"offsets": torch.tensor([0, -1])}, r"offsets\[1\] is -1 after 0"),
        ({"offsets": torch.tensor([0, 4])}, r"offsets\[1\] is 4, but there are only 3"),
        ({"offsets": torch.tensor([[0]])}, "offsets must have 1 dimension"),
        ({"offsets": torch.zeros(1)}, "offsets must be .* but is torch.float32"),
        ({"offsets": None}, r"without offsets, .* has the shape \(3,\)"),
        (
            {"offsets": torch.tensor([]).long(), "include_last_offset": True},
            "offsets must not be empty",
        ),
        ({"indices": torch.tensor([[0]])}, "with offsets, indices must have 1 dim"),
        ({"indices": torch.zeros(3).short()}, "indices must be .* but is torch.int16"),
        ({"mode": "min"}, "mode must be .* but is 'min'"),
        ({"per_sample_weights": torch.ones(2)}, r"indices, \(3,\), but has \(2,\)"),
        ({"per_sample_weights": torch.ones(3).double()}, "but is torch.float64"),
        ({"per_sample_weights": torch.ones(3), "mode": "max"}, "needs mode 'sum'"),
        ({"padding_idx": 3}, "padding_idx 3 is out of range for a table of 3 rows"),
        ({"padding_idx": -4}, "padding_idx -4 is out of range"),
        ({"bits": 2}, "bits must be 8 or 4, but is 2"),
        ({"embedding_dim": 3}, "embedding_dim is 3, .* those of weight have 10"),
        ({"embedding_dim": -1}, "must not be negative, but is -1"),
        ({"weight": W}, "not a packed 8-bit table: it is torch.float32"),
        ({"weight": torch.zeros(3, 7).byte()}, r"not a packed .* shape \(3, 7\)"),
        ({"weight": torch.zeros(1, 3, 9).byte()}, "weight must have 2 dimensions"),
    ],
)
def test_embedding_bag_refuses(changes, message):
    arguments = {
        "weight": PREPACK[8](W),
        "indices": torch.tensor([0, 1, 2]),
        "offsets": torch.tensor([0]),
    }
    with pytest.raises(RuntimeError, match=f"qops::embedding_bag: .*{message}"):
        qops.embedding_bag(**arguments | changes)


@both_formats
def test_prepack_refuses(bits):
    with pytest.raises(RuntimeError, match=r"weight must be .* but is torch\.int64"):
        PREPACK[bits](W.long())
    with pytest.raises(RuntimeError, match=r"at least 2 dimensions, .* \(2,\)"):
        PREPACK[bits](W[0])


UNPACK = {8: qops.embedding_bag_byte_unpack, 4: qops.embedding_bag_4bit_unpack}


def weights_of_every_kind(rows, width):
    values = torch.randn(rows, width)
    yield from (values, values * 1e-3, values + 50, values.abs(), values.half())
    yield from (values.bfloat16(), values.sign(), values.relu())
    yield from (torch.full_like(values, each) for each in (0, 1, 0.1, -0.3))
    yield values * (torch.arange(rows) == rows - 1)[:, None]
    yield awkward_rows(width)


@pytest.mark.parametrize("rows", [1, 2, 1000])
@pytest.mark.parametrize("width", [8, 10, 16, 128])
def test_a_4_bit_table_is_never_read_as_8_bits(rows, width):
    indices = torch.zeros(1, 1, dtype=torch.int64)
    for weight in weights_of_every_kind(rows, width):
        theirs = torch.ops.quantized.embedding_bag_4bit_prepack(weight.float())
        for table in PREPACK[4](weight), theirs:
            for operator, arguments in [
                (qops.embedding, (table, indices)),
                (qops.embedding_bag, (table, indices)),
                (qops.embedding_bag, (qops.EmbeddingPackedParams(table), indices)),
                (qops.embedding_bag_byte_unpack, (table,)),
            ]:
                with pytest.raises(RuntimeError, match=r"packed with 4\. .* bits=4"):
                    operator(*arguments)


def test_an_8_bit_table_is_not_read_as_4_bits():
    table = PREPACK[8](torch.randn(100, 128))
    with pytest.raises(RuntimeError, match=r"packed with 8\. .* bits=8"):
        qops.embedding(table, torch.tensor([0]), bits=4)


@both_formats
@pytest.mark.parametrize("rows", [1, 2, 1000])
def test_no_table_is_taken_for_the_other_kind(bits, rows):
    for width in [0, 1, 2, 3, 8, 9, 33] * (20 if rows == 1 else 1):
        for weight in weights_of_every_kind(rows, width):
            table, values = packed(weight, bits)
            assert UNPACK[bits](table).equal(values)


def test_a_table_made_with_zero_points_is_read():
    for scale in torch.rand(100):
        scaling = torch.stack([scale, -128 * scale]).view(torch.uint8).expand(5, 8)
        codes = torch.randint(50, 200, (5, 16), dtype=torch.uint8)
        table = torch.cat([codes, scaling], 1)
        assert UNPACK[8](table).equal(decode(table, 8))


def test_embedding_dim_settles_which_kind_a_table_is():
    table = PREPACK[4](torch.rand(5, 16))
    assert UNPACK[8](table, embedding_dim=4).shape == (5, 4)


@pytest.mark.parametrize("width", [1, 5, 33])
def test_a_4_bit_table_keeps_an_odd_width(width):
    table, values = packed(torch.randn(9, width), 4)
    indices, params = torch.arange(9)[:, None], qops.EmbeddingPackedParams(table, 4)
    assert values.shape == (9, width)
    assert UNPACK[4](table).equal(values)
    assert qops.embedding(table, indices[:, 0], bits=4).equal(values)
    assert qops.embedding_bag(table, indices, mode="max", bits=4).equal(values)
    assert qops.embedding_bag(params, indices, mode="max").equal(values)
    # The same bytes as uint8, as a file may hold them.
    assert UNPACK[4](table.view(torch.uint8), width).equal(values)
    with pytest.raises(RuntimeError, match="4-bit table of odd width; pass bits=4"):
        qops.embedding(table, indices)
    with pytest.raises(RuntimeError, match=f"{width + 1}, but weight .* odd width"):
        UNPACK[4](table, width + 1)
