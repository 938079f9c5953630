"""What `make` has built: an operator from its YAML entry, and a quantized model."""

import io
import timeit
from pathlib import Path

import torch
from torch import Tensor, nn

import qops

ENTRIES = Path(__file__).resolve().parents[1] / "native_functions.yaml"


def show_an_operator() -> None:
    entries = ENTRIES.read_text().split("\n\n")
    print("opsmith made a vectorised int8 operator from this entry alone:\n")
    print(next(entry for entry in entries if entry.startswith("- func: silu(")))

    x, scale = torch.tensor([-2.0, -1.0, 1.0, 2.0]), 0.02
    codes = qops.quantize_per_tensor(x, scale, 0, torch.int8)
    result = qops.silu(codes, scale, 0, scale=scale, zero_point=0)
    print("\n  torch, float32", nn.functional.silu(x).numpy().round(2))
    print("  qops, int8    ", qops.dequantize(result, scale, 0).numpy().round(2))


def describe(model: nn.Module, sample: Tensor) -> str:
    saved = io.BytesIO()
    torch.save(model.state_dict(), saved)
    seconds = min(timeit.repeat(lambda: model(sample), number=1, repeat=5))
    return f"{saved.tell() / 1e6:5.1f} MB {seconds * 1e3:6.1f} ms"


def show_a_model() -> None:
    layers = [nn.TransformerEncoderLayer(512, 8) for _ in range(2)]
    model, sample = nn.Sequential(*layers).eval(), torch.randn(32, 1, 512)
    quantized = qops.quantize_dynamic(model)
    exact = model(sample)
    error = (quantized(sample) - exact).norm() / exact.norm()
    print("\nqops.quantize_dynamic(model), on a two-layer transformer:\n")
    print(f"  float32 {describe(model, sample)}")
    print(f"  int8    {describe(quantized, sample)}  {error:.1%} error")


if __name__ == "__main__":
    torch.manual_seed(0)
    with torch.no_grad():
        show_an_operator()
        show_a_model()
    print(f"\nThe kernels are {qops.cpu_capability()}. README.md has the tutorials.")
