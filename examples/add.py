"""Adds two tensors in 8 bits, as plain integers and as quantized tensors."""

import warnings

import torch

import qops

x = torch.tensor([0.5, 1.0, -1.5, 2.0])
y = torch.tensor([0.25, -2.0, 1.0, 3.0])
print(f"float:     {(x + y).tolist()}")

# Plain integers: each tensor is followed by its scale and zero point.
a = qops.quantize_per_tensor(x, 0.25, 0, torch.int8)
b = qops.quantize_per_tensor(y, 0.125, 0, torch.int8)
total = qops.add(a, 0.25, 0, b, 0.125, 0, scale=0.25, zero_point=0)
print(f"plain:     {qops.dequantize(total, 0.25, 0).tolist()}")

# Quantized tensors carry their own. torch has deprecated their dtypes, and says so.
warnings.filterwarnings("ignore", message=".*deprecated")
a = qops.quantize_per_tensor(x, 0.25, 128, torch.quint8)
b = qops.quantize_per_tensor(y, 0.125, 128, torch.quint8)
total = qops.add(a, b, scale=0.25, zero_point=128)
print(f"quantized: {qops.dequantize(total).tolist()}")

print(f"kernels:   {qops.cpu_capability()}")
