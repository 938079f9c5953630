# Every qops operator. The keys are described in docs/yaml.md.

- def: |
    QUANTIZED = (torch.quint8, torch.qint8, torch.qint32)
    PLAIN = (torch.uint8, torch.int8, torch.int32)

    def empty_broadcast(a, b):
        """The output of an elementwise operator on two tensors of one dtype."""
        assert a.dtype == b.dtype, f"a is {a.dtype} but b is {b.dtype}"
        shape = torch.broadcast_shapes(a.shape, b.shape)
        # The layout follows the first input that has the result's rank.
        leader = a if a.dim() == len(shape) else b
        return a.new_empty(shape, memory_format=suggest_memory_format(leader))

- func: quantize_per_tensor(Tensor self, float scale, int zero_point, ScalarType dtype) -> Tensor
  doc: |
    Quantizes a float32 tensor with one scale and zero point.

    `dtype` is quint8, qint8 or qint32 for a quantized tensor, and uint8, int8 or
    int32 for the same codes in a plain one. Ties round to even, values out of range
    saturate, and NaN becomes the zero point.
  meta: |
    assert self.dtype == torch.float32, f"self must be torch.float32, but is {self.dtype}"
    assert dtype in QUANTIZED + PLAIN, f"dtype must be one of {QUANTIZED + PLAIN}, but is {dtype}"
    return torch.empty_like(self, dtype=dtype)
  quantizer: per_tensor(scale, zero_point)
  autogen: quantize_per_tensor.out
  dispatch:
    CPU: quantize_per_tensor_cpu

- func: dequantize(Tensor self) -> Tensor
  doc: The float32 values of a quantized tensor, `(code - zero_point) * scale`.
  meta: return torch.empty_like(self, dtype=torch.float32)
  quantized: [self]
  autogen: dequantize.out, dequantize.plain, dequantize.plain_out
  dispatch:
    QuantizedCPU: dequantize_cpu

- func: add(Tensor a, Tensor b, float scale, int zero_point) -> Tensor
  doc: Adds two quantized tensors, which may broadcast, and requantizes the sum.
  meta: return empty_broadcast(a, b)
  quantized: [a, b]
  quantizer: per_tensor(scale, zero_point)
  autogen: add.out, add.plain, add.plain_out
  tags: pointwise
  dispatch:
    QuantizedCPU: add_cpu

- func: add_relu(Tensor a, Tensor b, float scale, int zero_point) -> Tensor
  doc: Like `add`, with negative sums replaced by zero.
  meta: return empty_broadcast(a, b)
  quantized: [a, b]
  quantizer: per_tensor(scale, zero_point)
  autogen: add_relu.out, add_relu.plain, add_relu.plain_out
  tags: pointwise
  dispatch:
    QuantizedCPU: add_relu_cpu

- func: cpu_capability() -> str
  doc: |
    The instruction set that the CPU kernels use: "avx2" or "portable".

    The environment variable `QOPS_ISA` forces one.
  dispatch:
    CompositeExplicitAutograd: cpu_capability
