import math

import pytest
import torch

import qops
from support.cuda import agree, host_only, on_cuda
from support.embeddings import PREPACK, both_formats

WIDTHS = [0, 1, 2, 3, 4, 7, 8, 30, 64, 65]


@both_formats
@pytest.mark.parametrize("width", WIDTHS)
def test_packing_unpacking_and_looking_up(bits, width):
    table = agree(PREPACK[bits], torch.randn(11, width))
    agree(PREPACK[bits], torch.randn(width, 2, 3).permute(1, 2, 0).half())
    if bits == 8:
        agree(qops.embedding_bag_byte_unpack, table)
    else:
        agree(qops.embedding_bag_4bit_unpack, table, width)
    for indices in torch.randint(5, (3, 4)).T, torch.tensor(2).int(), torch.arange(0):
        for rows in table, table[1::2]:
            agree(qops.embedding, rows, indices, bits=bits, embedding_dim=width)


@both_formats
@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
def test_bags(bits, width, mode):
    table, indices = PREPACK[bits](torch.randn(9, width)), torch.randint(9, (200,))
    offsets = torch.tensor([0, 0, 1, 8, 8, 170])
    indices[0] = 8  # which leaves a bag with only padding
    cases = [
        {"indices": indices, "offsets": offsets},
        {"indices": indices.int(), "offsets": offsets, "include_last_offset": True},
        {"indices": indices, "offsets": offsets.int(), "padding_idx": -1},
        {"indices": indices, "offsets": offsets[:0]},
        {"indices": indices[:0], "offsets": offsets[:2]},
        {"indices": indices.view(20, 10).T, "include_last_offset": True},
        {"indices": indices[:0].view(3, 0)},
    ]
    if mode == "sum":
        cases += [
            c | {"per_sample_weights": torch.randn(c["indices"].shape)} for c in cases
        ]
    options = {"mode": mode, "bits": bits, "embedding_dim": width}
    for case in cases:
        # The CPU's vector kernels add in another order.
        agree(
            qops.embedding_bag,
            table,
            **case,
            **options,
            tolerance=1e-4 * (mode != "max"),
        )


def test_a_long_bag_stays_accurate():
    table = PREPACK[8](torch.tensor([[0.1, 0.7, 0.3, 0.9]]))
    indices = torch.zeros(1, 100_000, dtype=torch.int32)
    mean = on_cuda(qops.embedding_bag, table, indices, mode="mean").cpu()
    torch.testing.assert_close(
        mean, qops.embedding_bag_byte_unpack(table), rtol=5e-5, atol=0
    )


@both_formats
def test_a_row_that_cannot_be_packed_is_named(bits):
    weight = torch.randn(6, 5)
    weight[3, 1] = weight[5, 0] = math.inf
    with pytest.raises(RuntimeError, match="row 3 of weight runs from"):
        on_cuda(PREPACK[bits], weight)


@host_only
@pytest.mark.parametrize("index", [-1, 3, 2**40, -(2**63)])
@pytest.mark.parametrize("operator", [qops.embedding, qops.embedding_bag])
def test_an_index_out_of_range_is_asserted_before_it_is_used(operator, index):
    with pytest.raises(RuntimeError, match="an index is out of range"):
        on_cuda(operator, PREPACK[8](torch.randn(3, 4)), torch.tensor([[0, index]]))


@host_only
@pytest.mark.parametrize("offsets", [[1], [0, 2, 1], [0, 5], [0, -(2**40)], [0, 2**40]])
def test_bad_offsets_are_asserted_before_they_are_used(offsets):
    table, indices = PREPACK[8](torch.randn(3, 4)), torch.zeros(4, dtype=torch.int64)
    with pytest.raises(RuntimeError, match="offsets must start at 0"):
        on_cuda(qops.embedding_bag, table, indices, torch.tensor(offsets))


@both_formats
@pytest.mark.parametrize("width", WIDTHS)
def test_a_table_needs_no_embedding_dim(bits, width):
    table = PREPACK[bits](torch.randn(50, width))
    assert agree(qops.embedding, table, torch.arange(9), bits=bits).size(1) == width


@host_only
@pytest.mark.parametrize("operator", [qops.embedding, qops.embedding_bag])
def test_a_table_with_other_bits_is_asserted(operator):
    with pytest.raises(RuntimeError, match="packed with another number of bits"):
        on_cuda(operator, PREPACK[4](torch.randn(50, 16)), torch.tensor([[0]]))
