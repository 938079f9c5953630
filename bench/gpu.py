"""The bytes that each CUDA kernel moves in a second, beside a copy on the same GPU."""

from collections.abc import Callable, Iterator

import torch

import qops
from bench.timing import print_table

GOAL = 0.8
# 256 MiB of codes, which is more than any GPU's cache.
SHAPE = 64, 64, 256, 256

Call = Callable[[], torch.Tensor]


def gigabytes_a_second(call: Call, bytes_read: int, repeats: int = 20) -> float:
    moved = bytes_read + call().nbytes
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
    start.record()
    for _ in range(repeats):
        call()
    end.record()
    end.synchronize()
    return moved * repeats / float(start.elapsed_time(end)) / 1e6


def cases(a: torch.Tensor) -> Iterator[tuple[str, Call, int]]:
    """Each with the bytes that it reads."""
    b, deep, size = a.flip(0), a.contiguous(memory_format=torch.channels_last), a.nbytes
    for enabled, path in (True, "cuDNN"), (False, "ours"):
        torch.backends.cudnn.enabled = enabled
        yield f"max_pool2d, {path}", lambda: qops.max_pool2d(a, 2), size
        yield f"max_pool2d 3 x 3, {path}", lambda: qops.max_pool2d(a, 3, 2, 1), size
        yield f"max_pool2d 3 x 3, channels-last, {path}", lambda: qops.max_pool2d(
            deep, 3, 2, 1
        ), size
        yield f"max_pool2d, channels-last, {path}", lambda: qops.max_pool2d(
            deep, 2
        ), size
    yield "add", lambda: qops.add(a, 0.1, 0, b, 0.2, 0, 0.3, 0), 2 * size
    yield "add_relu", lambda: qops.add_relu(a, 0.1, 0, b, 0.2, 0, 0.3, 0), 2 * size
    yield "mul", lambda: qops.mul(a, 0.03, 1, b, 0.02, 2, 0.05, 3), 2 * size
    yield "gelu", lambda: qops.gelu(a, 0.03, 1, 0.02, 2), size
    yield "reflection_pad2d", lambda: qops.reflection_pad2d(a, 1), size
    yield "reflection_pad2d, channels-last", lambda: qops.reflection_pad2d(
        deep, 1
    ), size

    values = torch.randn(SHAPE, device="cuda")
    scales, zero_points = qops.choose_qparams(values, dtype=torch.int8, axis=1)
    yield "quantize_per_tensor", lambda: qops.quantize_per_tensor(
        values, 0.03, 1, torch.int8
    ), 4 * size
    yield "quantize_per_channel", lambda: qops.quantize_per_channel(
        values, scales, zero_points, 1, torch.int8
    ), 4 * size
    yield "dequantize", lambda: qops.dequantize(a, 0.03, 1), size
    yield "dequantize, per channel", lambda: qops.dequantize(
        a, scales, zero_points, 1
    ), size

    table = qops.embedding_bag_byte_prepack(values.view(-1, 128))
    indices = torch.randint(len(table), (1 << 16, 32), device="cuda")
    yield "embedding_bag", lambda: qops.embedding_bag(
        table, indices
    ), indices.numel() * table.size(1) + indices.nbytes


def main() -> None:
    codes = torch.randint(-128, 128, SHAPE, dtype=torch.int8, device="cuda")
    copy = gigabytes_a_second(codes.clone, codes.nbytes)
    rows = [["a copy", f"{copy:,.0f}", ""]]
    for name, call, bytes_read in cases(codes):
        speed = gigabytes_a_second(call, bytes_read)
        verdict = "meets" if speed >= GOAL * copy else "MISSES"
        rows.append(
            [name, f"{speed:,.0f}", f"{speed / copy:.0%} ({verdict} {GOAL:.0%})"]
        )
    title = f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    print_table(title, ["Kernel", "GB/s", "Of a copy"], rows)


if __name__ == "__main__":
    main()
