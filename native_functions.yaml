# yaml-language-server: $schema=generated/native_functions.schema.json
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

    def check_float(tensor, name):
        assert tensor.dtype == torch.float32, f"{name} must be torch.float32, but is {tensor.dtype}"

    def check_any_float(tensor, name):
        assert tensor.dtype in (torch.float32, torch.float16, torch.bfloat16), f"{name} must be torch.float32, torch.float16 or torch.bfloat16, but is {tensor.dtype}"

    def check_code_dtype(dtype, name):
        assert dtype in QUANTIZED + PLAIN, f"{name} must be one of {QUANTIZED + PLAIN}, but is {dtype}"

    def empty_codes(self, dtype):
        check_any_float(self, "self")
        check_code_dtype(dtype, "dtype")
        return torch.empty_like(self, dtype=dtype)

    def empty_values(self):
        assert self.dtype in PLAIN, f"self must hold torch.uint8, torch.int8 or torch.int32 codes, but is {self.dtype}"
        return torch.empty_like(self, dtype=torch.float32)

    def check_parameter_dtypes(scale, scale_name, zero_point, zero_point_name):
        """The kernels check the values."""
        assert scale.dtype.is_floating_point, f"{scale_name} must hold floats, but is {scale.dtype}"
        assert zero_point.dtype in PLAIN + (torch.int16, torch.int64), f"{zero_point_name} must hold integers, but is {zero_point.dtype}"

    def check_tensor_qparams(scale, zero_point, owner):
        check_parameter_dtypes(scale, f"{owner}scale", zero_point, f"{owner}zero_point")
        assert scale.numel() == 1, f"{owner}scale must hold 1 value, but has the shape {scale.shape}"
        assert zero_point.numel() == 1, f"{owner}zero_point must hold 1 value, but has the shape {zero_point.shape}"

    def channel_count(shape, axis):
        if axis < -len(shape) or axis >= len(shape):
            raise IndexError(f"axis {axis} is out of range for {len(shape)} dimensions")
        return shape[axis]

    def check_channels(shape, scales, zero_points, axis, owner):
        channels = channel_count(shape, axis)
        check_parameter_dtypes(scales, f"{owner}scales", zero_points, f"{owner}zero_points")
        assert scales.shape == (channels,), f"{owner}scales must have one value for each of the {channels} channels, but has the shape {scales.shape}"
        assert zero_points.shape == (channels,), f"{owner}zero_points must have one value for each of the {channels} channels, but has the shape {zero_points.shape}"

- func: quantize_per_tensor(Tensor self, float scale, int zero_point, ScalarType dtype) -> Tensor
  doc: |
    Quantizes a float32, float16 or bfloat16 tensor with one scale and zero point.

    `dtype` is quint8, qint8 or qint32 for a quantized tensor, and uint8, int8 or
    int32 for the same codes in a plain one. Ties round to even, values out of range
    saturate, and NaN becomes the zero point.
  meta: return empty_codes(self, dtype)
  quantizer: per_tensor(scale, zero_point)
  autogen: quantize_per_tensor.out
  dispatch:
    CPU: quantize_per_tensor_cpu
    CUDA: quantize_per_tensor_cuda

- func: quantize_per_tensor.tensor_qparams(Tensor self, Tensor scale, Tensor zero_point, ScalarType dtype) -> Tensor
  doc: |
    The same, with the parameters in tensors of one element, such as `choose_qparams`
    returns. New values then cause no recompilation.
  meta: |
    check_tensor_qparams(scale, zero_point, "")
    return empty_codes(self, dtype)
  autogen: quantize_per_tensor.tensor_qparams_out
  dispatch:
    CPU: quantize_tensor_qparams_cpu
    CUDA: quantize_tensor_qparams_cuda

- func: quantize_per_channel(Tensor self, Tensor scales, Tensor zero_points, int axis, ScalarType dtype) -> Tensor
  doc: |
    Like `quantize_per_tensor`, with a scale and a zero point for each index along
    `axis`, which may be negative.
  meta: |
    check_channels(self.shape, scales, zero_points, axis, "")
    return empty_codes(self, dtype)
  quantizer: per_channel(scales, zero_points, axis)
  autogen: quantize_per_channel.out
  dispatch:
    CPU: quantize_per_channel_cpu
    CUDA: quantize_per_channel_cuda

- func: dequantize(Tensor self) -> Tensor
  doc: |
    The float32 values, `(code - zero_point) * scale`, of a tensor that is quantized per
    tensor or per channel.
  meta: |
    assert self.dtype not in PLAIN, f"self is {self.dtype}, so follow it with self_scale and self_zero_point"
    assert self.dtype in QUANTIZED, f"self must be one of {QUANTIZED}, but is {self.dtype}"
    return torch.empty_like(self, dtype=torch.float32)
  autogen: dequantize.out
  dispatch:
    # A plain tensor only gets as far as the rule, which says what is missing.
    CPU, QuantizedCPU: dequantize_cpu
    CUDA, QuantizedCUDA: dequantize_cuda

- func: dequantize.plain(Tensor self, float self_scale, int self_zero_point) -> Tensor
  doc: The same for plain codes with one scale and zero point.
  meta: return empty_values(self)
  autogen: dequantize.plain_out
  dispatch:
    CPU: dequantize_plain_cpu
    CUDA: dequantize_plain_cuda

- func: dequantize.tensor_qparams(Tensor self, Tensor self_scale, Tensor self_zero_point) -> Tensor
  doc: The same, with those two in tensors of one element.
  meta: |
    check_tensor_qparams(self_scale, self_zero_point, "self_")
    return empty_values(self)
  autogen: dequantize.tensor_qparams_out
  dispatch:
    CPU: dequantize_tensor_qparams_cpu
    CUDA: dequantize_tensor_qparams_cuda

- func: dequantize.per_channel(Tensor self, Tensor self_scales, Tensor self_zero_points, int axis) -> Tensor
  doc: The same for plain codes with a scale and a zero point for each index along `axis`.
  meta: |
    check_channels(self.shape, self_scales, self_zero_points, axis, "self_")
    return empty_values(self)
  autogen: dequantize.per_channel_out
  dispatch:
    CPU: dequantize_per_channel_cpu
    CUDA: dequantize_per_channel_cuda

- func: choose_qparams(Tensor self, bool reduce_range=False, *, ScalarType? dtype=None, bool symmetric=False, int? axis=None) -> (Tensor scale, Tensor zero_point)
  doc: |
    The float64 scale and int64 zero point that spread the range of a tensor of floats,
    widened to include zero, over the codes of `dtype`, by default uint8.

    `reduce_range` uses one bit fewer. `symmetric` puts the zero point in the middle of
    the codes. The results have no dimensions, or with `axis` a value for each channel.

    The scale is exact in float32, at least 2^-126, rounded up for 32-bit codes, and 1
    for a tensor that is empty or all zeros. A value that is not finite is an error.
  meta: |
    check_any_float(self, "self")
    if dtype is not None:
        check_code_dtype(dtype, "dtype")
    shape = []
    if axis is not None:
        shape.append(channel_count(self.shape, axis))
    return self.new_empty(shape, dtype=torch.float64), self.new_empty(shape, dtype=torch.int64)
  dispatch:
    CPU: choose_qparams_cpu
    CUDA: choose_qparams_cuda

- def: |
    def empty_of_options(size, dtype, device, pin_memory, memory_format):
        assert dtype is not None, f"dtype must be given, as one of {QUANTIZED + PLAIN}"
        check_code_dtype(dtype, "dtype")
        assert pin_memory is None or not pin_memory, "pin_memory is not supported"
        return torch.empty(size, dtype=dtype, device=device, memory_format=memory_format)

- func: empty_quantized(SymInt[] size, float scale=1.0, int zero_point=0, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  doc: |
    A tensor of uninitialized codes, with one scale and zero point.

    `dtype` must be given. A plain one gives a plain tensor. The default device is the
    CPU, and `pin_memory=True` is refused.
  meta: return empty_of_options(size, dtype, device, pin_memory, memory_format)
  quantizer: per_tensor(scale, zero_point)
  dispatch:
    CPU, QuantizedCPU, CUDA, QuantizedCUDA: empty_quantized

- func: empty_per_channel_quantized(SymInt[] size, Tensor scales, Tensor zero_points, int axis, *, ScalarType? dtype=None, Layout? layout=None, Device? device=None, bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor
  doc: |
    Like `empty_quantized`, with a scale and a zero point for each index along `axis`.

    `device` is by default that of `scales`.
  category_override: factory
  device_check: NoCheck
  meta: |
    check_channels(size, scales, zero_points, axis, "")
    return empty_of_options(size, dtype, scales.device if device is None else device, pin_memory, memory_format)
  quantizer: per_channel(scales, zero_points, axis)
  dispatch:
    CPU, QuantizedCPU, CUDA, QuantizedCUDA: empty_per_channel_quantized

- func: add(Tensor a, Tensor b, float scale, int zero_point) -> Tensor
  doc: Adds two quantized tensors, which may broadcast, and requantizes the sum.
  meta: return empty_broadcast(a, b)
  quantized: [a, b]
  quantizer: per_tensor(scale, zero_point)
  autogen: add.out, add_, add.plain, add.plain_out
  tags: pointwise
  dispatch:
    QuantizedCPU: add_cpu
    QuantizedCUDA: add_cuda

- func: add_relu(Tensor a, Tensor b, float scale, int zero_point) -> Tensor
  doc: Like `add`, with negative sums replaced by zero.
  meta: return empty_broadcast(a, b)
  quantized: [a, b]
  quantizer: per_tensor(scale, zero_point)
  autogen: add_relu.out, add_relu_, add_relu.plain, add_relu.plain_out
  tags: pointwise
  dispatch:
    QuantizedCPU: add_relu_cpu
    QuantizedCUDA: add_relu_cuda

- func: add.Scalar(Tensor a, Scalar b, float scale, int zero_point) -> Tensor
  doc: Adds a number to a quantized tensor.
  pointwise: a + b
  autogen: add.Scalar_out, add_.Scalar, add.Scalar_plain, add.Scalar_plain_out

- func: sub(Tensor a, Tensor b, float scale, int zero_point) -> Tensor
  doc: Subtracts one quantized tensor from another, with broadcasting.
  pointwise: a - b
  autogen: sub.out, sub_, sub.plain, sub.plain_out

- func: mul(Tensor a, Tensor b, float scale, int zero_point) -> Tensor
  doc: Multiplies two quantized tensors, with broadcasting.
  pointwise: a * b
  autogen: mul.out, mul_, mul.plain, mul.plain_out

- func: mul.Scalar(Tensor a, Scalar b, float scale, int zero_point) -> Tensor
  doc: Multiplies a quantized tensor by a number.
  pointwise: a * b
  autogen: mul.Scalar_out, mul_.Scalar, mul.Scalar_plain, mul.Scalar_plain_out

- func: relu(Tensor self, float scale, int zero_point) -> Tensor
  doc: Replaces negative values by zero.
  pointwise: max(self, 0)
  autogen: relu.out, relu_, relu.plain, relu.plain_out

- func: leaky_relu(Tensor self, float negative_slope, float scale, int zero_point) -> Tensor
  doc: Multiplies negative values by `negative_slope`.
  pointwise: self if self > 0 else self * negative_slope
  autogen: leaky_relu.out, leaky_relu_, leaky_relu.plain, leaky_relu.plain_out

- func: sigmoid(Tensor self, float scale, int zero_point) -> Tensor
  doc: The logistic function.
  pointwise: sigmoid(self)
  autogen: sigmoid.out, sigmoid_, sigmoid.plain, sigmoid.plain_out

- func: tanh(Tensor self, float scale, int zero_point) -> Tensor
  doc: The hyperbolic tangent.
  pointwise: tanh(self)
  autogen: tanh.out, tanh_, tanh.plain, tanh.plain_out

- func: hardswish(Tensor self, float scale, int zero_point) -> Tensor
  doc: A piecewise polynomial that is close to `silu`.
  pointwise: self * min(max(self + 3, 0), 6) / 6
  autogen: hardswish.out, hardswish_, hardswish.plain, hardswish.plain_out

- func: gelu(Tensor self, float scale, int zero_point) -> Tensor
  doc: The Gaussian error linear unit, in its exact form.
  pointwise: self * (1 + erf(self / sqrt(2))) / 2
  autogen: gelu.out, gelu_, gelu.plain, gelu.plain_out

- func: silu(Tensor self, float scale, int zero_point) -> Tensor
  doc: The sigmoid linear unit, also called swish.
  pointwise: self * sigmoid(self)
  autogen: silu.out, silu_, silu.plain, silu.plain_out

- func: cpu_capability() -> str
  doc: |
    The instruction set that the CPU kernels use: "amx", "avx512_vnni", "avx_vnni",
    "avx2", "neon_dot" or "portable".

    The environment variable `QOPS_ISA` forces one.
  dispatch:
    CompositeExplicitAutograd: cpu_capability

# Pooling and padding.

- def: |
    def window_count(size, kernel, stride, padding, dilation, ceil_mode):
        assert kernel > 0, f"kernel_size must be positive, but is {kernel}"
        assert stride > 0, f"stride must be positive, but is {stride}"
        assert dilation > 0, f"dilation must be positive, but is {dilation}"
        assert 0 <= padding and padding <= kernel // 2, f"padding must be from 0 to half of kernel_size, {kernel // 2}, but is {padding}"
        assert size > 0, "the dimensions that are pooled must not be empty"
        window = dilation * (kernel - 1) + 1
        last_start = size + 2 * padding - window
        if ceil_mode:
            # A last window may hang over the end, if it starts before the padding there.
            last_start = min(last_start + stride - 1, size + padding - 1)
        assert last_start >= 0, f"a window of {window} does not fit a size of {size} with a padding of {padding}"
        return last_start // stride + 1

    def pooled_shape(self, dimensions, kernel_size, stride, padding, dilation, ceil_mode):
        check_code_dtype(self.dtype, "the dtype of self")
        assert self.dim() in (dimensions + 1, dimensions + 2), f"self must have {dimensions + 1} or {dimensions + 2} dimensions, but has the shape {self.shape}"
        steps = stride or kernel_size
        assert len(kernel_size) == dimensions and len(steps) == dimensions and len(padding) == dimensions and len(dilation) == dimensions, f"kernel_size, stride, padding and dilation must each have {dimensions} item, but are {kernel_size}, {stride}, {padding} and {dilation}"
        shape = list(self.shape[:-dimensions])
        for i in range(dimensions):
            shape.append(window_count(self.size(i - dimensions), kernel_size[i], steps[i], padding[i], dilation[i], ceil_mode))
        return shape

    def empty_image(self, shape, dtype):
        return self.new_empty(shape, dtype=dtype, memory_format=suggest_memory_format(self))

- func: max_pool1d(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, int[1] dilation=1, bool ceil_mode=False) -> Tensor
  doc: |
    The greatest code in each window of `(channels, length)` or
    `(batch, channels, length)`, with the arguments of `torch.max_pool1d`.

    The result keeps the input's scale and zero point, so plain codes need neither.
    `padding` is at most half of `kernel_size`. A dilated window that falls wholly on
    padding gives the lowest code, and torch's index, which may be outside the input.
  meta: |
    shape = pooled_shape(self, 1, kernel_size, stride, padding, dilation, ceil_mode)
    return empty_image(self, shape, self.dtype)
  quantizer: like(self)
  autogen: max_pool1d.out
  dispatch:
    CPU: max_pool_cpu
    QuantizedCPU: max_pool_quantized_cpu
    CUDA, QuantizedCUDA: max_pool_cuda

- func: max_pool1d_with_indices(Tensor self, int[1] kernel_size, int[1] stride=[], int[1] padding=0, int[1] dilation=1, bool ceil_mode=False) -> (Tensor output, Tensor indices)
  doc: Like `max_pool1d`, with the int64 position of each window's first maximum.
  meta: |
    shape = pooled_shape(self, 1, kernel_size, stride, padding, dilation, ceil_mode)
    return empty_image(self, shape, self.dtype), empty_image(self, shape, torch.int64)
  quantizer: like(self)
  autogen: max_pool1d_with_indices.out
  dispatch:
    CPU: max_pool_with_indices_cpu
    QuantizedCPU: max_pool_with_indices_quantized_cpu
    CUDA, QuantizedCUDA: max_pool_with_indices_cuda

- func: max_pool2d(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> Tensor
  doc: |
    Like `max_pool1d`, on `(channels, height, width)` or
    `(batch, channels, height, width)`. Channels-last stays channels-last.
  meta: |
    shape = pooled_shape(self, 2, kernel_size, stride, padding, dilation, ceil_mode)
    return empty_image(self, shape, self.dtype)
  quantizer: like(self)
  autogen: max_pool2d.out
  dispatch:
    CPU: max_pool_cpu
    QuantizedCPU: max_pool_quantized_cpu
    CUDA, QuantizedCUDA: max_pool_cuda

- func: max_pool2d_with_indices(Tensor self, int[2] kernel_size, int[2] stride=[], int[2] padding=0, int[2] dilation=1, bool ceil_mode=False) -> (Tensor output, Tensor indices)
  doc: Like `max_pool2d`, with `row * width + column` of each window's first maximum.
  meta: |
    shape = pooled_shape(self, 2, kernel_size, stride, padding, dilation, ceil_mode)
    return empty_image(self, shape, self.dtype), empty_image(self, shape, torch.int64)
  quantizer: like(self)
  autogen: max_pool2d_with_indices.out
  dispatch:
    CPU: max_pool_with_indices_cpu
    QuantizedCPU: max_pool_with_indices_quantized_cpu
    CUDA, QuantizedCUDA: max_pool_with_indices_cuda

- func: reflection_pad1d(Tensor self, SymInt[2] padding) -> Tensor
  doc: |
    Extends the last dimension of `(channels, length)` or `(batch, channels, length)` by
    its mirror image. `padding` is `(left, right)`, less than the length, and crops
    where it is negative.

    The result keeps the input's scale and zero point, so plain codes need neither.
  structured_delegate: reflection_pad1d.out

- func: reflection_pad1d.out(Tensor self, SymInt[2] padding, *, Tensor(a!) out) -> Tensor(a!)
  doc: The same, into `out`.
  structured: True
  dispatch:
    CPU: reflection_pad_cpu
    QuantizedCPU: reflection_pad_quantized_cpu
    CUDA, QuantizedCUDA: reflection_pad_cuda

- func: reflection_pad2d(Tensor self, SymInt[4] padding) -> Tensor
  doc: |
    Like `reflection_pad1d`, on the last two dimensions, with `padding` as
    `(left, right, top, bottom)`. Channels-last stays channels-last.
  structured_delegate: reflection_pad2d.out

- func: reflection_pad2d.out(Tensor self, SymInt[4] padding, *, Tensor(a!) out) -> Tensor(a!)
  doc: The same, into `out`.
  structured: True
  dispatch:
    CPU: reflection_pad_cpu
    QuantizedCPU: reflection_pad_quantized_cpu
    CUDA, QuantizedCUDA: reflection_pad_cuda

# Linear layers. docs/linear-and-recurrent.md describes packed weights.

- def: |
    # As in csrc/kernels/gemm/packed_weight.h. The dtype gives the size of a weight.
    PACKED_INT8 = torch.uint8
    PACKED_FP16 = torch.int16
    PACKED_INT4 = torch.int8
    EXTRA_ROWS = 19
    EXTRA_ROW_BYTES = 16
    INT4_EXTRA = 8

    def check_matrix(weight):
        assert weight.dim() == 2, f"weight must have 2 dimensions, but has the shape {weight.shape}"

    def checked_shape(weight, bias):
        check_matrix(weight)
        channels, depth = weight.shape
        if bias is not None:
            assert bias.dtype == torch.float32, f"bias must be torch.float32, but is {bias.dtype}"
            assert bias.shape == (channels,), f"bias must have the shape {(channels,)}, but has {bias.shape}"
        return channels, depth

    def empty_packed(weight, bias, dtype):
        channels, depth = checked_shape(weight, bias)
        return weight.new_empty(channels + EXTRA_ROWS, depth + EXTRA_ROW_BYTES // dtype.itemsize, dtype=dtype)

    def empty_from_floats(weight, bias, dtype):
        assert weight.dtype in (torch.float32, torch.float16, torch.bfloat16), f"weight must be torch.float32 or torch.float16 or torch.bfloat16, but is {weight.dtype}"
        return empty_packed(weight, bias, dtype)

    def empty_from_codes(weight, name, scales, bias):
        assert weight.dtype == torch.int8, f"{name} must be torch.int8 when scales are given, but is {weight.dtype}"
        packed = empty_packed(weight, bias, PACKED_INT8)
        assert scales.dtype.is_floating_point, f"scales must hold floats, but is {scales.dtype}"
        assert scales.dim() <= 1 and (scales.numel() == weight.size(0) or scales.numel() == 1), f"scales must hold 1 or {weight.size(0)} values, but has the shape {scales.shape}"
        return packed

    def empty_int4(weight, bias, group_size):
        channels, depth = checked_shape(weight, bias)
        assert group_size in (32, 64, 128), f"group_size must be 32, 64 or 128, but is {group_size}"
        groups = (depth + group_size - 1) // group_size
        rows = (channels + 15) // 16 * 32 - channels + INT4_EXTRA
        columns = groups * (group_size // 2 + 3) + (groups * group_size - depth) // 2 + INT4_EXTRA
        ones = group_size // 64 * 2 + (1 if depth % 2 == 1 else 0)
        return weight.new_empty([rows, columns] + [1 for _ in range(ones)], dtype=PACKED_INT4)

    def int4_shape(packed, name):
        """The channels, the depth and the size of a group."""
        assert packed.dim() >= 2 and packed.dim() <= 7, f"{name} is not a packed weight: it is {packed.dtype} of shape {packed.shape}"
        group_size = 16 * 2 ** (packed.dim() // 2)
        group_bytes = group_size // 2 + 3
        rows = packed.size(0) - INT4_EXTRA
        columns = packed.size(1) - INT4_EXTRA
        channels = rows - rows % 16 * 2
        depth = columns // group_bytes * group_size - columns % group_bytes * 2 - packed.dim() % 2
        assert channels >= 0 and depth >= 0, f"{name} is not a packed weight: its shape {packed.shape} is too small"
        return channels, depth, group_size

    def weight_shape(packed, name):
        """The shape of the weight inside a packed tensor. Kernels check its header."""
        if packed.dtype == PACKED_INT4:
            channels, depth, _ = int4_shape(packed, name)
            return channels, depth
        is_row_major = packed.dim() == 3 and packed.dtype == PACKED_INT8 and packed.size(2) == 1
        assert is_row_major or (packed.dim() == 2 and packed.dtype in (PACKED_INT8, PACKED_FP16)), f"{name} is not a packed weight: it is {packed.dtype} of shape {packed.shape}"
        channels = packed.size(0) - EXTRA_ROWS
        depth = packed.size(1) - (packed.dim() - 1) * EXTRA_ROW_BYTES // packed.dtype.itemsize
        assert channels >= 0 and depth >= 0, f"{name} is not a packed weight: its shape {packed.shape} is too small"
        return channels, depth

    def empty_rows(input, features):
        return input.new_empty(input.shape[:-1] + (features,))

    def empty_linear(input, packed_weight, is_fit, packer):
        channels, depth = weight_shape(packed_weight, "packed_weight")
        assert is_fit, f"packed_weight must come from {packer}"
        assert input.dim() >= 1, "input must have at least 1 dimension"
        assert input.size(-1) == depth, f"input has {input.size(-1)} features, but packed_weight takes {depth}"
        return empty_rows(input, channels)

    def empty_static_linear(input, packed_weight):
        assert input.dtype.itemsize == 1, f"input must hold 8-bit codes, but is {input.dtype}"
        return empty_linear(input, packed_weight, packed_weight.dtype == PACKED_INT8, "linear_prepack")

- func: linear_prepack(Tensor weight, Tensor? bias=None) -> Tensor
  doc: |
    Packs a weight of shape `(out_features, in_features)` and a float32 bias for the
    int8 linear and recurrent operators.

    A float weight is quantized symmetrically, with a scale for each output channel.
    A qint8 weight keeps its codes, and may be per tensor or per channel on axis 0.
  meta: |
    assert weight.dtype in (torch.float32, torch.float16, torch.bfloat16, torch.qint8), f"weight must be torch.float32, torch.float16, torch.bfloat16 or torch.qint8, or torch.int8 followed by scales and zero_points, but is {weight.dtype}"
    return empty_packed(weight, bias, PACKED_INT8)
  dispatch:
    CPU: linear_prepack_float_cpu
    QuantizedCPU: linear_prepack_quantized_cpu

- func: linear_prepack.plain(Tensor weight, Tensor scales, Tensor? zero_points, Tensor? bias=None) -> Tensor
  doc: |
    Packs int8 codes that stand for `(weight - zero_points) * scales`.

    `scales` and `zero_points` hold one value, or one for each output channel.
    `zero_points=None` means zero.
  meta: |
    packed = empty_from_codes(weight, "weight", scales, bias)
    if zero_points is not None:
        assert zero_points.dtype in (torch.int8, torch.int16, torch.int32, torch.int64), f"zero_points must hold signed integers, but is {zero_points.dtype}"
        assert zero_points.shape == scales.shape, f"zero_points must have the shape of scales, {scales.shape}, but has {zero_points.shape}"
    return packed
  dispatch:
    CPU: linear_prepack_plain_cpu

- func: linear_prepack.int4(Tensor weight, Tensor scales, Tensor? zero_points, Tensor? bias=None, *, int group_size) -> Tensor
  doc: |
    Packs 4-bit codes that stand for `(weight - zero_points) * scales`, with a scale and
    a zero point for each `group_size` inputs of each output: 32, 64 or 128.

    Codes and zero points are from -8 to 7 if `weight` is int8, and from 0 to 15 if it
    is uint8. `zero_points=None` means zero.
  meta: |
    assert weight.dtype in (torch.int8, torch.uint8), f"weight must be torch.int8 or torch.uint8 when scales are given, but is {weight.dtype}"
    packed = empty_int4(weight, bias, group_size)
    groups = (weight.size(0), (weight.size(1) + group_size - 1) // group_size)
    assert scales.dtype.is_floating_point, f"scales must hold floats, but is {scales.dtype}"
    assert scales.shape == groups, f"scales must have the shape {groups}, but has {scales.shape}"
    if zero_points is not None:
        assert zero_points.dtype in PLAIN + (torch.int16, torch.int64), f"zero_points must hold integers, but is {zero_points.dtype}"
        assert zero_points.shape == groups, f"zero_points must have the shape of scales, {groups}, but has {zero_points.shape}"
    return packed
  dispatch:
    CPU: linear_prepack_grouped_cpu

- func: linear_prepack_int4(Tensor weight, Tensor? bias=None, int group_size=32) -> Tensor
  doc: |
    Packs a float weight as int4, for `linear_dynamic` and the recurrent operators. Each
    `group_size` inputs of an output share a scale and a zero point: 32, 64 or 128.
  meta: |
    check_any_float(weight, "weight")
    return empty_int4(weight, bias, group_size)
  dispatch:
    CPU: linear_prepack_int4_cpu

- func: linear_prepack_rotated(Tensor weight, Tensor? bias=None) -> Tensor
  doc: |
    Packs a float weight as int8, rotated, for `linear_dynamic` and the recurrent
    operators. They rotate their input to match, which makes outliers harmless.
  meta: return empty_from_floats(weight, bias, PACKED_INT8)
  dispatch:
    CPU: linear_prepack_rotated_cpu

- func: linear_prepack_rotated.plain(Tensor codes, Tensor scales, Tensor input_scales, Tensor? bias=None) -> Tensor
  doc: Packs what `linear_unpack_rotated` gave.
  meta: |
    packed = empty_from_codes(codes, "codes", scales, bias)
    check_float(input_scales, "input_scales")
    assert input_scales.shape == (codes.size(1),), f"input_scales must have the shape {(codes.size(1),)}, but has {input_scales.shape}"
    return packed
  dispatch:
    CPU: linear_prepack_rotated_plain_cpu

- func: linear_prepack_fp16(Tensor weight, Tensor? bias=None) -> Tensor
  doc: |
    Packs a weight as float16, with a float32 bias, for `linear_dynamic_fp16` and the
    recurrent operators. Values beyond 65504 in magnitude are clamped, with a warning.
  meta: return empty_from_floats(weight, bias, PACKED_FP16)
  dispatch:
    CPU: linear_prepack_fp16_cpu

- func: linear_relayout(Tensor packed_weight, bool row_major) -> Tensor
  doc: |
    The same packed int8 weight, with its codes in rows for CUDA or in panels for the CPU.

    Operators take either layout, but copy the other device's in each call.
  meta: |
    channels, depth = weight_shape(packed_weight, "packed_weight")
    assert packed_weight.dtype == PACKED_INT8, "packed_weight must be a packed int8 weight"
    if row_major:
        return packed_weight.new_empty(channels + EXTRA_ROWS, depth + 2 * EXTRA_ROW_BYTES, 1)
    return packed_weight.new_empty(channels + EXTRA_ROWS, depth + EXTRA_ROW_BYTES)
  dispatch:
    CPU: linear_relayout_cpu

- func: linear_format(Tensor packed_weight) -> str
  doc: |
    "int8", "int8_rotated", "float16", "int4_g32", "int4_g64" or "int4_g128", as the
    packed weight's header says.

    It cannot be traced.
  dispatch:
    CPU: linear_format_cpu

- func: linear_unpack(Tensor packed_weight) -> (Tensor weight, Tensor? bias)
  doc: |
    The qint8 weight and the bias that `linear_prepack` packed.

    It cannot be traced; `linear_unpack_plain` can.
  dispatch:
    CPU: linear_unpack_cpu

- func: linear_unpack_fp16(Tensor packed_weight) -> (Tensor weight, Tensor? bias)
  doc: |
    The weight, as float32, and the bias that `linear_prepack_fp16` packed.

    It cannot be traced; `linear_unpack_plain` can.
  dispatch:
    CPU: linear_unpack_fp16_cpu

- func: linear_unpack_plain(Tensor packed_weight) -> (Tensor weight, Tensor scales, Tensor zero_points, Tensor bias)
  doc: |
    What a packed weight that is neither rotated nor int4 holds, as plain tensors.

    `weight` is int8 or float16. The others have a value for each output channel:
    float32 scales (ones for float16), int8 zero points, and a float32 bias (zeros if
    none was packed).
  meta: |
    channels, depth = weight_shape(packed_weight, "packed_weight")
    assert packed_weight.dtype != PACKED_INT4, "packed_weight is int4; linear_unpack_int4 gives its codes"
    dtype = torch.int8 if packed_weight.dtype == PACKED_INT8 else torch.float16
    return (
        packed_weight.new_empty(channels, depth, dtype=dtype),
        packed_weight.new_empty(channels, dtype=torch.float32),
        packed_weight.new_empty(channels, dtype=torch.int8),
        packed_weight.new_empty(channels, dtype=torch.float32),
    )
  dispatch:
    CPU: linear_unpack_plain_cpu

- func: linear_unpack_rotated(Tensor packed_weight) -> (Tensor codes, Tensor scales, Tensor input_scales, Tensor bias)
  doc: |
    What `linear_prepack_rotated` packed: the int8 codes of the rotated weight, and in
    float32 a scale for each output, one for each input, and the bias or zeros.
  meta: |
    channels, depth = weight_shape(packed_weight, "packed_weight")
    assert packed_weight.dtype == PACKED_INT8, "packed_weight must come from linear_prepack_rotated"
    return (
        packed_weight.new_empty(channels, depth, dtype=torch.int8),
        packed_weight.new_empty(channels, dtype=torch.float32),
        packed_weight.new_empty(depth, dtype=torch.float32),
        packed_weight.new_empty(channels, dtype=torch.float32),
    )
  dispatch:
    CPU: linear_unpack_rotated_cpu

- func: linear_unpack_int4(Tensor packed_weight) -> (Tensor codes, Tensor scales, Tensor zero_points, Tensor bias)
  doc: |
    What a packed int4 weight holds, as `linear_prepack` takes it: uint8 codes, a float32
    scale and a uint8 zero point for each group, and the float32 bias or zeros.
  meta: |
    assert packed_weight.dtype == PACKED_INT4, "packed_weight must be a packed int4 weight"
    channels, depth, group_size = int4_shape(packed_weight, "packed_weight")
    groups = (depth + group_size - 1) // group_size
    return (
        packed_weight.new_empty(channels, depth, dtype=torch.uint8),
        packed_weight.new_empty(channels, groups, dtype=torch.float32),
        packed_weight.new_empty(channels, groups, dtype=torch.uint8),
        packed_weight.new_empty(channels, dtype=torch.float32),
    )
  dispatch:
    CPU: linear_unpack_int4_cpu

- func: linear_unpack_rows(Tensor packed_weight, Tensor indices) -> Tensor
  doc: |
    `weight[indices]` as float32, for a packed weight of any format.

    With it, an embedding that is tied to a linear layer needs no table of its own.
  meta: |
    _, depth = weight_shape(packed_weight, "packed_weight")
    check_indices(indices, "indices")
    return packed_weight.new_empty([*indices.shape, depth], dtype=torch.float32)
  dispatch:
    CPU: linear_unpack_rows_cpu
    CUDA: linear_unpack_rows_cuda

- func: linear(Tensor input, Tensor packed_weight, float scale, int zero_point) -> Tensor
  doc: |
    `input @ weight.T + bias` on 8-bit codes, requantized to the input's dtype.

    `packed_weight` comes from `linear_prepack`.
  meta: return empty_static_linear(input, packed_weight)
  quantized: [input]
  quantizer: per_tensor(scale, zero_point)
  autogen: linear.out, linear.plain, linear.plain_out
  dispatch:
    QuantizedCPU: linear_cpu
    QuantizedCUDA: linear_cuda

- func: linear_relu(Tensor input, Tensor packed_weight, float scale, int zero_point) -> Tensor
  doc: Like `linear`, with negative results replaced by zero.
  meta: return empty_static_linear(input, packed_weight)
  quantized: [input]
  quantizer: per_tensor(scale, zero_point)
  autogen: linear_relu.out, linear_relu.plain, linear_relu.plain_out
  dispatch:
    QuantizedCPU: linear_relu_cpu
    QuantizedCUDA: linear_relu_cuda

- func: linear_dynamic(Tensor input, Tensor packed_weight, bool reduce_range=True) -> Tensor
  doc: |
    `input @ weight.T + bias` on float32, float16 or bfloat16, with an int8 or an int4
    weight.

    Each row of `input` is quantized on its own, to 8 bits. With int8, `reduce_range` uses
    only part of their range, which is faster on AVX2. A row that is not finite gives NaN.
  meta: |
    check_any_float(input, "input")
    return empty_linear(input, packed_weight, packed_weight.dtype != PACKED_FP16, "linear_prepack")
  autogen: linear_dynamic.out
  dispatch:
    CPU: linear_dynamic_cpu
    CUDA: linear_dynamic_cuda

- func: linear_dynamic_fp16(Tensor input, Tensor packed_weight) -> Tensor
  doc: |
    `input @ weight.T + bias` on float32, float16 or bfloat16, summed in float32, with a
    weight from `linear_prepack_fp16`.
  meta: |
    check_any_float(input, "input")
    return empty_linear(input, packed_weight, packed_weight.dtype == PACKED_FP16, "linear_prepack_fp16")
  autogen: linear_dynamic_fp16.out
  dispatch:
    CPU: linear_dynamic_fp16_cpu
    CUDA: linear_dynamic_fp16_cuda

# Recurrent layers and cells.

- def: |
    def check_rank(tensor, name, rank):
        check_float(tensor, name)
        assert tensor.dim() == rank, f"{name} must have {rank} dimensions, but has the shape {tensor.shape}"

    def check_weight(packed, name, shape):
        found = weight_shape(packed, name)
        assert found == shape, f"{name} must hold a weight of shape {shape}, but holds one of {found}"

    def state_sizes(w_hh, name, gates, is_projected):
        """The sizes of the hidden state and of a gate, which differ only with a projection."""
        channels, hidden = weight_shape(w_hh, name)
        size = channels // gates if is_projected else hidden
        check_weight(w_hh, name, (gates * size, hidden))
        return hidden, size

    def check_features(input, name, w_ih, weight_name):
        _, depth = weight_shape(w_ih, weight_name)
        assert input.size(-1) == depth, f"{name} has {input.size(-1)} features, but {weight_name} takes {depth}"

    def empty_state(state, name, shape):
        check_float(state, name)
        assert state.shape == shape, f"{name} must have the shape {shape}, but has {state.shape}"
        return state.new_empty(shape)

    def check_two_states(hx):
        assert len(hx) == 2, f"hx must hold 2 tensors, the hidden and the cell state, but holds {len(hx)}"

    def check_layers(input, name, params, gates, num_layers, dropout, train, bidirectional):
        """Returns the number of states, their two sizes, and the output's size."""
        assert num_layers >= 1, f"num_layers must be at least 1, but is {num_layers}"
        assert dropout == 0 or not train or num_layers == 1, "dropout is not supported when train is True"
        directions = 2 if bidirectional else 1
        states = num_layers * directions
        is_projected = gates == 4 and len(params) == 3 * states
        each = 3 if is_projected else 2
        assert len(params) == each * states, f"params must hold {each * states} packed weights, w_ih and w_hh for each layer and direction, but holds {len(params)}"
        hidden, size = state_sizes(params[1], "params[1]", gates, is_projected)
        check_features(input, name, params[0], "params[0]")
        for state in range(states):
            first = each * state
            features = input.size(-1) if state < directions else directions * hidden
            check_weight(params[first], f"params[{first}]", (gates * size, features))
            check_weight(params[first + 1], f"params[{first + 1}]", (gates * size, hidden))
            if is_projected:
                check_weight(params[first + 2], f"params[{first + 2}]", (hidden, size))
        return states, hidden, size, directions * hidden

    def padded_batch(input, batch_first):
        check_rank(input, "input", 3)
        return input.size(0 if batch_first else 1)

    def packed_batch(data, batch_sizes, state, name):
        """The kernel checks what `batch_sizes` holds."""
        check_rank(data, "data", 2)
        assert batch_sizes.dtype == torch.int64 and batch_sizes.dim() == 1, f"batch_sizes must be a vector of torch.int64, but is {batch_sizes.dtype} of shape {batch_sizes.shape}"
        check_rank(state, name, 3)
        return state.size(1)

    def cell_shape(input, w_ih, w_hh, gates):
        check_rank(input, "input", 2)
        hidden, _ = state_sizes(w_hh, "w_hh", gates, False)
        check_features(input, "input", w_ih, "w_ih")
        check_weight(w_ih, "w_ih", (gates * hidden, input.size(1)))
        return input.size(0), hidden

- func: quantized_lstm.tensor(Tensor input, Tensor[] hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first, *, bool reduce_range=True) -> (Tensor output, Tensor h_n, Tensor c_n)
  doc: |
    `torch.lstm` on padded float32 input, with packed weights of any format.

    `params` holds `w_ih`, `w_hh` and, with a projection, `w_hr`, for each layer and
    direction in turn. Each is packed with its own bias. `reduce_range` is as in
    `linear_dynamic`.
  meta: |
    check_two_states(hx)
    batch = padded_batch(input, batch_first)
    states, hidden, size, features = check_layers(input, "input", params, 4, num_layers, dropout, train, bidirectional)
    return (
        empty_rows(input, features),
        empty_state(hx[0], "hx[0]", (states, batch, hidden)),
        empty_state(hx[1], "hx[1]", (states, batch, size)),
    )
  dispatch:
    CPU: quantized_lstm_cpu

- func: quantized_lstm.data(Tensor data, Tensor batch_sizes, Tensor[] hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, *, bool reduce_range=True) -> (Tensor output, Tensor h_n, Tensor c_n)
  doc: The same on the `data` and `batch_sizes` of a `PackedSequence`.
  meta: |
    check_two_states(hx)
    batch = packed_batch(data, batch_sizes, hx[0], "hx[0]")
    states, hidden, size, features = check_layers(data, "data", params, 4, num_layers, dropout, train, bidirectional)
    return (
        empty_rows(data, features),
        empty_state(hx[0], "hx[0]", (states, batch, hidden)),
        empty_state(hx[1], "hx[1]", (states, batch, size)),
    )
  dispatch:
    CPU: quantized_lstm_data_cpu

- func: quantized_gru.tensor(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first, *, bool reduce_range=True) -> (Tensor output, Tensor h_n)
  doc: |
    `torch.gru` on padded float32 input, with `params` as in `quantized_lstm`.
  meta: |
    batch = padded_batch(input, batch_first)
    states, hidden, _, features = check_layers(input, "input", params, 3, num_layers, dropout, train, bidirectional)
    return empty_rows(input, features), empty_state(hx, "hx", (states, batch, hidden))
  dispatch:
    CPU: quantized_gru_cpu

- func: quantized_gru.data(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, *, bool reduce_range=True) -> (Tensor output, Tensor h_n)
  doc: The same on the `data` and `batch_sizes` of a `PackedSequence`.
  meta: |
    batch = packed_batch(data, batch_sizes, hx, "hx")
    states, hidden, _, features = check_layers(data, "data", params, 3, num_layers, dropout, train, bidirectional)
    return empty_rows(data, features), empty_state(hx, "hx", (states, batch, hidden))
  dispatch:
    CPU: quantized_gru_data_cpu

- func: quantized_rnn_tanh.tensor(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first, *, bool reduce_range=True) -> (Tensor output, Tensor h_n)
  doc: |
    `torch.rnn_tanh` on padded float32 input, with `params` as in `quantized_lstm`.
  meta: |
    batch = padded_batch(input, batch_first)
    states, hidden, _, features = check_layers(input, "input", params, 1, num_layers, dropout, train, bidirectional)
    return empty_rows(input, features), empty_state(hx, "hx", (states, batch, hidden))
  dispatch:
    CPU: quantized_rnn_tanh_cpu

- func: quantized_rnn_tanh.data(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, *, bool reduce_range=True) -> (Tensor output, Tensor h_n)
  doc: The same on the `data` and `batch_sizes` of a `PackedSequence`.
  meta: |
    batch = packed_batch(data, batch_sizes, hx, "hx")
    states, hidden, _, features = check_layers(data, "data", params, 1, num_layers, dropout, train, bidirectional)
    return empty_rows(data, features), empty_state(hx, "hx", (states, batch, hidden))
  dispatch:
    CPU: quantized_rnn_tanh_data_cpu

- func: quantized_rnn_relu.tensor(Tensor input, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, bool batch_first, *, bool reduce_range=True) -> (Tensor output, Tensor h_n)
  doc: |
    `torch.rnn_relu` on padded float32 input, with `params` as in `quantized_lstm`.
  meta: |
    batch = padded_batch(input, batch_first)
    states, hidden, _, features = check_layers(input, "input", params, 1, num_layers, dropout, train, bidirectional)
    return empty_rows(input, features), empty_state(hx, "hx", (states, batch, hidden))
  dispatch:
    CPU: quantized_rnn_relu_cpu

- func: quantized_rnn_relu.data(Tensor data, Tensor batch_sizes, Tensor hx, Tensor[] params, bool has_biases, int num_layers, float dropout, bool train, bool bidirectional, *, bool reduce_range=True) -> (Tensor output, Tensor h_n)
  doc: The same on the `data` and `batch_sizes` of a `PackedSequence`.
  meta: |
    batch = packed_batch(data, batch_sizes, hx, "hx")
    states, hidden, _, features = check_layers(data, "data", params, 1, num_layers, dropout, train, bidirectional)
    return empty_rows(data, features), empty_state(hx, "hx", (states, batch, hidden))
  dispatch:
    CPU: quantized_rnn_relu_data_cpu

- func: quantized_lstm_cell(Tensor input, Tensor[] hx, Tensor w_ih, Tensor w_hh, *, bool reduce_range=True) -> (Tensor h, Tensor c)
  doc: One step of an LSTM. Each weight is packed with its own bias.
  meta: |
    check_two_states(hx)
    shape = cell_shape(input, w_ih, w_hh, 4)
    return empty_state(hx[0], "hx[0]", shape), empty_state(hx[1], "hx[1]", shape)
  dispatch:
    CPU: quantized_lstm_cell_cpu

- func: quantized_gru_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, *, bool reduce_range=True) -> Tensor
  doc: One step of a GRU. Each weight is packed with its own bias.
  meta: return empty_state(hx, "hx", cell_shape(input, w_ih, w_hh, 3))
  dispatch:
    CPU: quantized_gru_cell_cpu

- func: quantized_rnn_tanh_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, *, bool reduce_range=True) -> Tensor
  doc: One step of a plain RNN with tanh. Each weight is packed with its own bias.
  meta: return empty_state(hx, "hx", cell_shape(input, w_ih, w_hh, 1))
  dispatch:
    CPU: quantized_rnn_tanh_cell_cpu

- func: quantized_rnn_relu_cell(Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, *, bool reduce_range=True) -> Tensor
  doc: One step of a plain RNN with ReLU. Each weight is packed with its own bias.
  meta: return empty_state(hx, "hx", cell_shape(input, w_ih, w_hh, 1))
  dispatch:
    CPU: quantized_rnn_relu_cell_cpu

# Embeddings. docs/operators.md describes packed tables.

- def: |
    def scaling_bytes(bits):
        """The scale and bias that end a row, as in csrc/kernels/embedding/row.h."""
        return 8 if bits == 8 else 4

    def row_bytes(width, bits):
        return (width if bits == 8 else (width + 1) // 2) + scaling_bytes(bits)

    def empty_table(weight, bits):
        check_any_float(weight, "weight")
        assert weight.dim() >= 2, f"weight must have at least 2 dimensions, but has the shape {weight.shape}"
        # The bytes cannot say that their last half is unused, so the dtype does.
        dtype = torch.int8 if bits == 4 and weight.size(-1) % 2 == 1 else torch.uint8
        return weight.new_empty(weight.shape[:-1] + (row_bytes(weight.size(-1), bits),), dtype=dtype)

    def table_width(weight, bits, embedding_dim):
        assert bits == 8 or bits == 4, f"bits must be 8 or 4, but is {bits}"
        unused = 1 if weight.dtype == torch.int8 else 0
        assert bits == 4 or unused == 0, "weight is torch.int8, and so a 4-bit table of odd width; pass bits=4"
        assert weight.dtype in (torch.uint8, torch.int8) and weight.dim() >= 2 and weight.size(-1) >= scaling_bytes(bits) + unused, f"weight is not a packed {bits}-bit table: it is {weight.dtype} of shape {weight.shape}"
        if embedding_dim is None:
            return (weight.size(-1) - scaling_bytes(bits)) * (8 // bits) - unused
        assert unused == 0 or embedding_dim % 2 == 1, f"embedding_dim is {embedding_dim}, but weight is torch.int8, and so has an odd width"
        assert embedding_dim >= 0, f"embedding_dim must not be negative, but is {embedding_dim}"
        assert weight.size(-1) == row_bytes(embedding_dim, bits), f"embedding_dim is {embedding_dim}, so a row of {bits}-bit codes has {row_bytes(embedding_dim, bits)} bytes, but those of weight have {weight.size(-1)}"
        return embedding_dim

    def empty_unpacked(weight, bits, embedding_dim):
        width = table_width(weight, bits, embedding_dim)
        return weight.new_empty(weight.shape[:-1] + (width,), dtype=torch.float32)

    def check_indices(tensor, name):
        assert tensor.dtype in (torch.int32, torch.int64), f"{name} must be torch.int32 or torch.int64, but is {tensor.dtype}"

    def lookup_width(weight, indices, bits, embedding_dim):
        check_matrix(weight)
        check_indices(indices, "indices")
        return table_width(weight, bits, embedding_dim)

    def bag_count(indices, offsets, include_last_offset):
        if offsets is None:
            assert indices.dim() == 2, f"without offsets, indices must have 2 dimensions, but has the shape {indices.shape}"
            return indices.size(0)
        assert indices.dim() == 1, f"with offsets, indices must have 1 dimension, but has the shape {indices.shape}"
        check_indices(offsets, "offsets")
        assert offsets.dim() == 1, f"offsets must have 1 dimension, but has the shape {offsets.shape}"
        if include_last_offset:
            assert offsets.size(0) >= 1, "offsets must not be empty with include_last_offset"
            return offsets.size(0) - 1
        return offsets.size(0)

- func: embedding_bag_byte_prepack(Tensor weight) -> Tensor
  doc: |
    Quantizes each row of an embedding table to 8 bits.

    The result is uint8, with 8 more columns, in torch's format.
  meta: return empty_table(weight, 8)
  dispatch:
    CPU: embedding_bag_byte_prepack_cpu
    CUDA: embedding_bag_byte_prepack_cuda

- func: embedding_bag_4bit_prepack(Tensor weight) -> Tensor
  doc: |
    Quantizes each row of an embedding table to 4 bits.

    The result has `(embedding_dim + 1) // 2 + 4` columns. It is uint8, in torch's
    format, or int8 if `embedding_dim` is odd.
  meta: return empty_table(weight, 4)
  dispatch:
    CPU: embedding_bag_4bit_prepack_cpu
    CUDA: embedding_bag_4bit_prepack_cuda

- func: embedding_bag_byte_unpack(Tensor weight, SymInt? embedding_dim=None) -> Tensor
  doc: |
    The float32 values of a table from `embedding_bag_byte_prepack`.

    `embedding_dim` is as in `embedding`.
  meta: return empty_unpacked(weight, 8, embedding_dim)
  dispatch:
    CPU: embedding_bag_byte_unpack_cpu
    CUDA: embedding_bag_byte_unpack_cuda

- func: embedding_bag_4bit_unpack(Tensor weight, SymInt? embedding_dim=None) -> Tensor
  doc: |
    The float32 values of a table from `embedding_bag_4bit_prepack`.

    `embedding_dim` is as in `embedding`.
  meta: return empty_unpacked(weight, 4, embedding_dim)
  dispatch:
    CPU: embedding_bag_4bit_unpack_cpu
    CUDA: embedding_bag_4bit_unpack_cuda

- func: embedding(Tensor weight, Tensor indices, *, int bits=8, SymInt? embedding_dim=None) -> Tensor
  doc: |
    The float32 rows of a packed table at `indices`, which may have any shape.

    `bits` is 8 or 4, as the table was packed. It is checked against `embedding_dim`,
    or without that against up to 32 of the rows. An index outside the table raises
    `IndexError`.
  meta: |
    width = lookup_width(weight, indices, bits, embedding_dim)
    return weight.new_empty(indices.shape + (width,), dtype=torch.float32)
  autogen: embedding.out
  dispatch:
    CPU: embedding_cpu
    CUDA: embedding_cuda

- func: embedding_bag(Tensor weight, Tensor indices, Tensor? offsets=None, str mode="sum", Tensor? per_sample_weights=None, bool include_last_offset=False, int? padding_idx=None, *, int bits=8, SymInt? embedding_dim=None) -> Tensor
  doc: |
    The "sum", "mean" or "max" of each bag of rows of a packed table, in float32.

    `indices` has one dimension and `offsets` says where each bag starts, or it has a
    row for each bag. Indices equal to `padding_idx` are left out, and an empty bag
    gives zeros. `bits` and `embedding_dim` are as in `embedding`.

    Offsets start at 0 and never go backwards. `per_sample_weights` are float32, for
    "sum" only. `include_last_offset` leaves later indices unread, and has no effect
    without `offsets`.
  meta: |
    width = lookup_width(weight, indices, bits, embedding_dim)
    bags = bag_count(indices, offsets, include_last_offset)
    assert mode == "sum" or mode == "mean" or mode == "max", f"mode must be 'sum', 'mean' or 'max', but is '{mode}'"
    if per_sample_weights is not None:
        assert mode == "sum", f"per_sample_weights needs mode 'sum', but it is '{mode}'"
        check_float(per_sample_weights, "per_sample_weights")
        assert per_sample_weights.shape == indices.shape, f"per_sample_weights must have the shape of indices, {indices.shape}, but has {per_sample_weights.shape}"
    if padding_idx is not None:
        assert -weight.size(0) <= padding_idx and padding_idx < weight.size(0), f"padding_idx {padding_idx} is out of range for a table of {weight.size(0)} rows"
    return weight.new_empty(bags, width, dtype=torch.float32)
  autogen: embedding_bag.out
  dispatch:
    CPU: embedding_bag_cpu
    CUDA: embedding_bag_cuda

- class: EmbeddingPackedParams(Tensor weight, int bits=8, int? embedding_dim=None)
  doc: |
    A packed table together with its format, which `embedding_bag` takes in its place.

    It survives pickle and `deepcopy`, and is checked when it is made or loaded. Unlike
    the table itself, it cannot be traced.
  meta: |
    check_matrix(weight)
    _ = table_width(weight, bits, embedding_dim)

- func: embedding_bag.packed(__torch__.torch.classes.qops.EmbeddingPackedParams weight, Tensor indices, Tensor? offsets=None, str mode="sum", Tensor? per_sample_weights=None, bool include_last_offset=False, int? padding_idx=None) -> Tensor
  doc: The same, with the table and its format in one object.
  autogen: embedding_bag.packed_out
  dispatch:
    CompositeImplicitAutograd: embedding_bag_packed

# Convolutions, and what else a network needs to stay in int8.
# csrc/kernels/conv/packed_filter.h describes packed weights.

- def: |
    # As in csrc/kernels/conv/packed_filter.cpp.
    SPARE_ROW_BYTES = 20

    def spare_inputs(kernel):
        positions = math.prod(kernel)
        return (SPARE_ROW_BYTES + positions - 1) // positions

    def check_groups(groups, channels, whose):
        assert groups > 0, f"groups must be positive, but is {groups}"
        assert channels % groups == 0, f"groups is {groups}, which does not divide the {channels} {whose} channels"

    def empty_filter(weight, bias, groups, is_transposed):
        assert weight.dim() in (3, 4, 5), f"weight must have 3, 4 or 5 dimensions, but has the shape {weight.shape}"
        assert weight.numel() > 0, f"weight must not be empty, but has the shape {weight.shape}"
        check_groups(groups, weight.size(0), "input")
        channels = weight.size(1) * groups if is_transposed else weight.size(0)
        inputs = weight.size(0) // groups if is_transposed else weight.size(1)
        if bias is not None:
            check_float(bias, "bias")
            assert bias.shape == (channels,), f"bias must have the shape {(channels,)}, but has {bias.shape}"
        kernel = weight.shape[2:]
        return weight.new_empty((channels + EXTRA_ROWS, inputs + spare_inputs(kernel)) + kernel, dtype=PACKED_INT8)

    def empty_filter_from_values(weight, bias, groups, is_transposed):
        assert weight.dtype in (torch.float32, torch.float16, torch.bfloat16, torch.qint8), f"weight must be torch.float32, torch.float16, torch.bfloat16 or torch.qint8, or torch.int8 followed by scales and zero_points, but is {weight.dtype}"
        return empty_filter(weight, bias, groups, is_transposed)

    def empty_filter_from_codes(weight, scales, zero_points, bias, groups, is_transposed):
        assert weight.dtype == torch.int8, f"weight must be torch.int8 when scales are given, but is {weight.dtype}"
        packed = empty_filter(weight, bias, groups, is_transposed)
        channels = weight.size(1) * groups if is_transposed else weight.size(0)
        assert scales.dtype.is_floating_point, f"scales must hold floats, but is {scales.dtype}"
        assert scales.dim() <= 1 and (scales.numel() == 1 or scales.numel() == channels or scales.numel() == channels // groups), f"scales must hold 1 or {channels} values, but has the shape {scales.shape}"
        if zero_points is not None:
            assert zero_points.dtype in (torch.int8, torch.int16, torch.int32, torch.int64), f"zero_points must hold signed integers, but is {zero_points.dtype}"
            assert zero_points.shape == scales.shape, f"zero_points must have the shape of scales, {scales.shape}, but has {zero_points.shape}"
        return packed

    def filter_shape(packed):
        """The output channels, and the inputs of a group. Kernels check the header."""
        assert packed.dim() in (3, 4, 5) and packed.dtype == PACKED_INT8 and packed.numel() > 0, f"packed_weight is not a packed convolution weight: it is {packed.dtype} of shape {packed.shape}"
        channels = packed.size(0) - EXTRA_ROWS
        inputs = packed.size(1) - spare_inputs(packed.shape[2:])
        assert channels > 0 and inputs > 0, f"packed_weight is not a packed convolution weight: its shape {packed.shape} is too small"
        return channels, inputs

    def empty_filter_parts(packed, leading, channels):
        return (
            packed.new_empty(leading + packed.shape[2:], dtype=torch.int8),
            packed.new_empty(channels, dtype=torch.float32),
            packed.new_empty(channels, dtype=torch.int8),
            packed.new_empty(channels, dtype=torch.float32),
        )

    def check_batch_or_one(input, name, dimensions):
        assert input.dim() in (dimensions + 1, dimensions + 2), f"{name} must have {dimensions + 1} or {dimensions + 2} dimensions, but has the shape {input.shape}"

    def convolved_size(size, kernel, stride, padding, dilation, extra, is_transposed):
        assert stride > 0, f"stride must be positive, but is {stride}"
        assert dilation > 0, f"dilation must be positive, but is {dilation}"
        assert padding >= 0, f"padding must not be negative, but is {padding}"
        assert size > 0, "the dimensions that are convolved must not be empty"
        window = dilation * (kernel - 1) + 1
        if is_transposed:
            assert 0 <= extra and extra < max(stride, dilation), f"output_padding must be from 0 to below stride or dilation, but is {extra}"
            whole = (size - 1) * stride + window + extra
            assert whole > 2 * padding, f"a padding of {padding} leaves nothing of an output of size {whole}"
            return whole - 2 * padding
        assert extra >= 0, f"extra_padding must not be negative, but is {extra}"
        padded = size + 2 * padding + extra
        assert padded >= window, f"a window of {window} does not fit a size of {size}, which is {padded} with its padding"
        return (padded - window) // stride + 1

    def convolved_shape(input, packed, dimensions, stride, padding, dilation, groups, extra, is_transposed):
        channels, inputs = filter_shape(packed)
        assert packed.dim() == dimensions + 2, f"packed_weight is for a convolution in {packed.dim() - 2} dimensions, not {dimensions}"
        check_batch_or_one(input, "input", dimensions)
        assert len(stride) == dimensions and len(padding) == dimensions and len(dilation) == dimensions and len(extra) == dimensions, f"the stride, the paddings and the dilation must each have {dimensions} item, but are {stride}, {padding}, {extra} and {dilation}"
        check_groups(groups, channels, "output")
        assert input.size(-dimensions - 1) == inputs * groups, f"input has {input.size(-dimensions - 1)} channels, but packed_weight takes {inputs * groups} with groups={groups}"
        shape = list(input.shape[: -dimensions - 1])
        shape.append(channels)
        for i in range(dimensions):
            shape.append(convolved_size(input.size(i - dimensions), packed.size(i + 2), stride[i], padding[i], dilation[i], extra[i], is_transposed))
        return shape

    def check_bytes(tensor, name):
        assert tensor.dtype.itemsize == 1, f"{name} must hold 8-bit codes, but is {tensor.dtype}"

    def empty_convolved(input, shape, dimensions, residual, lowest, highest):
        """Channels-last, which torch has no name for in one dimension."""
        check_bytes(input, "input")
        if residual is not None:
            assert residual.dtype == input.dtype, f"input is {input.dtype} but residual is {residual.dtype}"
            assert list(residual.shape) == shape, f"residual must have the result's shape, {shape}, but has {residual.shape}"
        low = -math.inf if lowest is None else lowest
        high = math.inf if highest is None else highest
        assert low <= high, f"min must be at most max, but they are {low} and {high}"
        strides = [1 for _ in shape]
        pitch = shape[-dimensions - 1]
        for i in range(dimensions):
            strides[-1 - i] = pitch
            pitch *= shape[-1 - i]
        if len(shape) == dimensions + 2:
            strides[0] = pitch
        return input.new_empty_strided(shape, strides)

    def empty_volume(self, shape, dimensions):
        """In the layout of `self`. Only a batch has more than one."""
        if self.dim() == dimensions + 2:
            return empty_image(self, shape, self.dtype)
        return self.new_empty(shape)

    def empty_convolved_floats(input, shape, dimensions):
        check_float(input, "input")
        return empty_volume(input, shape, dimensions)

- func: conv_prepack(Tensor weight, Tensor? bias=None) -> Tensor
  doc: |
    Packs a weight of shape `(out_channels, in_channels / groups, *kernel_size)` and a
    float32 bias for `conv1d`, `conv2d`, `conv3d` and their dynamic forms.

    A float weight is quantized symmetrically, with a scale for each output channel.
    A qint8 weight keeps its codes, and may be per tensor or per channel on axis 0.
  meta: return empty_filter_from_values(weight, bias, 1, False)
  dispatch:
    CPU, QuantizedCPU: conv_prepack_cpu

- func: conv_prepack.plain(Tensor weight, Tensor scales, Tensor? zero_points, Tensor? bias=None) -> Tensor
  doc: Packs int8 codes, with their parameters as in `linear_prepack`.
  meta: return empty_filter_from_codes(weight, scales, zero_points, bias, 1, False)
  dispatch:
    CPU: conv_prepack_plain_cpu

- func: conv_transpose_prepack(Tensor weight, Tensor? bias=None, int groups=1) -> Tensor
  doc: |
    Like `conv_prepack` for the transposed convolutions, whose weight has the shape
    `(in_channels, out_channels / groups, *kernel_size)` and its channels on axis 1.
  meta: return empty_filter_from_values(weight, bias, groups, True)
  dispatch:
    CPU, QuantizedCPU: conv_transpose_prepack_cpu

- func: conv_transpose_prepack.plain(Tensor weight, Tensor scales, Tensor? zero_points, Tensor? bias=None, int groups=1) -> Tensor
  doc: |
    Packs int8 codes. `scales` and `zero_points` hold one value, one for each index
    along axis 1, or one for each output channel.
  meta: return empty_filter_from_codes(weight, scales, zero_points, bias, groups, True)
  dispatch:
    CPU: conv_transpose_prepack_plain_cpu

- func: conv_unpack(Tensor packed_weight) -> (Tensor weight, Tensor? bias)
  doc: |
    The qint8 weight and the bias that `conv_prepack` or `conv_transpose_prepack` packed.

    It cannot be traced; `conv_unpack_plain` and `conv_transpose_unpack_plain` can.
  dispatch:
    CPU: conv_unpack_cpu

- func: conv_unpack_plain(Tensor packed_weight) -> (Tensor weight, Tensor scales, Tensor zero_points, Tensor bias)
  doc: What `conv_prepack` packed, as `linear_unpack_plain` gives it.
  meta: |
    channels, inputs = filter_shape(packed_weight)
    return empty_filter_parts(packed_weight, (channels, inputs), channels)
  dispatch:
    CPU: conv_unpack_plain_cpu

- func: conv_transpose_unpack_plain(Tensor packed_weight, int groups=1) -> (Tensor weight, Tensor scales, Tensor zero_points, Tensor bias)
  doc: What `conv_transpose_prepack` packed, with parameters for each output channel.
  meta: |
    channels, inputs = filter_shape(packed_weight)
    check_groups(groups, channels, "output")
    return empty_filter_parts(packed_weight, (inputs * groups, channels // groups), channels)
  dispatch:
    CPU: conv_transpose_unpack_plain_cpu

- func: conv1d(Tensor input, Tensor packed_weight, float scale, int zero_point, int[1] stride=1, int[1] padding=0, int[1] dilation=1, int groups=1, int[1] extra_padding=0, Tensor? residual=None, float? min=None, float? max=None) -> Tensor
  doc: Like `conv2d`, on signals.
  meta: |
    shape = convolved_shape(input, packed_weight, 1, stride, padding, dilation, groups, extra_padding, False)
    return empty_convolved(input, shape, 1, residual, min, max)
  quantized: [input, residual]
  quantizer: per_tensor(scale, zero_point)
  autogen: conv1d.plain
  dispatch:
    QuantizedCPU: conv_cpu

- func: conv1d_dynamic(Tensor input, Tensor packed_weight, int[1] stride=1, int[1] padding=0, int[1] dilation=1, int groups=1, int[1] extra_padding=0, bool reduce_range=False) -> Tensor
  doc: Like `conv2d_dynamic`, on signals.
  meta: |
    shape = convolved_shape(input, packed_weight, 1, stride, padding, dilation, groups, extra_padding, False)
    return empty_convolved_floats(input, shape, 1)
  dispatch:
    CPU: conv_dynamic_cpu

- func: conv2d(Tensor input, Tensor packed_weight, float scale, int zero_point, int[2] stride=1, int[2] padding=0, int[2] dilation=1, int groups=1, int[2] extra_padding=0, Tensor? residual=None, float? min=None, float? max=None) -> Tensor
  doc: |
    `clamp(convolution + bias + residual, min, max)` on 8-bit codes, requantized to the
    input's dtype. The result is channels-last.

    `packed_weight` comes from `conv_prepack`. `extra_padding` adds zeros at the end of
    each dimension only. `min` and `max` are real values, so `min=0` is a ReLU.
  meta: |
    shape = convolved_shape(input, packed_weight, 2, stride, padding, dilation, groups, extra_padding, False)
    return empty_convolved(input, shape, 2, residual, min, max)
  quantized: [input, residual]
  quantizer: per_tensor(scale, zero_point)
  autogen: conv2d.plain
  dispatch:
    QuantizedCPU: conv_cpu

- func: conv2d_dynamic(Tensor input, Tensor packed_weight, int[2] stride=1, int[2] padding=0, int[2] dilation=1, int groups=1, int[2] extra_padding=0, bool reduce_range=False) -> Tensor
  doc: |
    `conv2d` on float32. Each window is quantized on its own, as a row is in
    `linear_dynamic`. The result has the input's layout.
  meta: |
    shape = convolved_shape(input, packed_weight, 2, stride, padding, dilation, groups, extra_padding, False)
    return empty_convolved_floats(input, shape, 2)
  dispatch:
    CPU: conv_dynamic_cpu

- func: conv3d(Tensor input, Tensor packed_weight, float scale, int zero_point, int[3] stride=1, int[3] padding=0, int[3] dilation=1, int groups=1, int[3] extra_padding=0, Tensor? residual=None, float? min=None, float? max=None) -> Tensor
  doc: Like `conv2d`, on volumes.
  meta: |
    shape = convolved_shape(input, packed_weight, 3, stride, padding, dilation, groups, extra_padding, False)
    return empty_convolved(input, shape, 3, residual, min, max)
  quantized: [input, residual]
  quantizer: per_tensor(scale, zero_point)
  autogen: conv3d.plain
  dispatch:
    QuantizedCPU: conv_cpu

- func: conv3d_dynamic(Tensor input, Tensor packed_weight, int[3] stride=1, int[3] padding=0, int[3] dilation=1, int groups=1, int[3] extra_padding=0, bool reduce_range=False) -> Tensor
  doc: Like `conv2d_dynamic`, on volumes.
  meta: |
    shape = convolved_shape(input, packed_weight, 3, stride, padding, dilation, groups, extra_padding, False)
    return empty_convolved_floats(input, shape, 3)
  dispatch:
    CPU: conv_dynamic_cpu

- func: conv_transpose1d(Tensor input, Tensor packed_weight, float scale, int zero_point, int[1] stride=1, int[1] padding=0, int[1] dilation=1, int groups=1, int[1] output_padding=0, Tensor? residual=None, float? min=None, float? max=None) -> Tensor
  doc: The transposed `conv1d`, with a weight from `conv_transpose_prepack`.
  meta: |
    shape = convolved_shape(input, packed_weight, 1, stride, padding, dilation, groups, output_padding, True)
    return empty_convolved(input, shape, 1, residual, min, max)
  quantized: [input, residual]
  quantizer: per_tensor(scale, zero_point)
  autogen: conv_transpose1d.plain
  dispatch:
    QuantizedCPU: conv_transpose_cpu

- func: conv_transpose1d_dynamic(Tensor input, Tensor packed_weight, int[1] stride=1, int[1] padding=0, int[1] dilation=1, int groups=1, int[1] output_padding=0, bool reduce_range=False) -> Tensor
  doc: The transposed `conv1d_dynamic`.
  meta: |
    shape = convolved_shape(input, packed_weight, 1, stride, padding, dilation, groups, output_padding, True)
    return empty_convolved_floats(input, shape, 1)
  dispatch:
    CPU: conv_transpose_dynamic_cpu

- func: conv_transpose2d(Tensor input, Tensor packed_weight, float scale, int zero_point, int[2] stride=1, int[2] padding=0, int[2] dilation=1, int groups=1, int[2] output_padding=0, Tensor? residual=None, float? min=None, float? max=None) -> Tensor
  doc: The transposed `conv2d`, with a weight from `conv_transpose_prepack`.
  meta: |
    shape = convolved_shape(input, packed_weight, 2, stride, padding, dilation, groups, output_padding, True)
    return empty_convolved(input, shape, 2, residual, min, max)
  quantized: [input, residual]
  quantizer: per_tensor(scale, zero_point)
  autogen: conv_transpose2d.plain
  dispatch:
    QuantizedCPU: conv_transpose_cpu

- func: conv_transpose2d_dynamic(Tensor input, Tensor packed_weight, int[2] stride=1, int[2] padding=0, int[2] dilation=1, int groups=1, int[2] output_padding=0, bool reduce_range=False) -> Tensor
  doc: The transposed `conv2d_dynamic`.
  meta: |
    shape = convolved_shape(input, packed_weight, 2, stride, padding, dilation, groups, output_padding, True)
    return empty_convolved_floats(input, shape, 2)
  dispatch:
    CPU: conv_transpose_dynamic_cpu

- func: conv_transpose3d(Tensor input, Tensor packed_weight, float scale, int zero_point, int[3] stride=1, int[3] padding=0, int[3] dilation=1, int groups=1, int[3] output_padding=0, Tensor? residual=None, float? min=None, float? max=None) -> Tensor
  doc: The transposed `conv3d`, with a weight from `conv_transpose_prepack`.
  meta: |
    shape = convolved_shape(input, packed_weight, 3, stride, padding, dilation, groups, output_padding, True)
    return empty_convolved(input, shape, 3, residual, min, max)
  quantized: [input, residual]
  quantizer: per_tensor(scale, zero_point)
  autogen: conv_transpose3d.plain
  dispatch:
    QuantizedCPU: conv_transpose_cpu

- func: conv_transpose3d_dynamic(Tensor input, Tensor packed_weight, int[3] stride=1, int[3] padding=0, int[3] dilation=1, int groups=1, int[3] output_padding=0, bool reduce_range=False) -> Tensor
  doc: The transposed `conv3d_dynamic`.
  meta: |
    shape = convolved_shape(input, packed_weight, 3, stride, padding, dilation, groups, output_padding, True)
    return empty_convolved_floats(input, shape, 3)
  dispatch:
    CPU: conv_transpose_dynamic_cpu

- def: |
    def empty_averaged(self, dimensions, kernel_size, stride, padding, ceil_mode, divisor_override):
        check_bytes(self, "self")
        assert divisor_override is None or divisor_override != 0, "divisor_override must not be 0"
        dilation = [1 for _ in range(dimensions)]
        shape = pooled_shape(self, dimensions, kernel_size, stride, padding, dilation, ceil_mode)
        return empty_volume(self, shape, dimensions)

    def empty_resized(self, dimensions, output_size):
        check_batch_or_one(self, "self", dimensions)
        assert len(output_size) == dimensions, f"output_size must have {dimensions} item, but is {output_size}"
        for i in range(dimensions):
            assert self.size(i - dimensions) > 0, f"the dimensions that are resized must not be empty, but self has the shape {self.shape}"
            assert output_size[i] >= 0, f"output_size must not be negative, but is {output_size}"
        return empty_volume(self, list(self.shape[:-dimensions]) + list(output_size), dimensions)

    def empty_upsampled(self, dimensions, output_size, scale_factors):
        check_code_dtype(self.dtype, "the dtype of self")
        if scale_factors is not None:
            assert len(scale_factors) == dimensions, f"scale_factors must have a value for each of {dimensions} dimensions, but has {len(scale_factors)}"
            for factor in scale_factors:
                assert 0 < factor and factor < math.inf, f"scale_factors must be positive and finite, but one is {factor}"
        return empty_resized(self, dimensions, output_size)

- func: avg_pool1d(Tensor self, float scale, int zero_point, int[1] kernel_size, int[1] stride=[], int[1] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
  doc: Like `avg_pool2d`, on signals.
  meta: return empty_averaged(self, 1, kernel_size, stride, padding, ceil_mode, divisor_override)
  quantized: [self]
  quantizer: per_tensor(scale, zero_point)
  autogen: avg_pool1d.plain
  dispatch:
    QuantizedCPU: avg_pool_cpu

- func: avg_pool2d(Tensor self, float scale, int zero_point, int[2] kernel_size, int[2] stride=[], int[2] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
  doc: |
    The mean of each window of 8-bit codes, requantized, with the arguments of
    `torch.nn.functional.avg_pool2d`. Channels-last stays channels-last.
  meta: return empty_averaged(self, 2, kernel_size, stride, padding, ceil_mode, divisor_override)
  quantized: [self]
  quantizer: per_tensor(scale, zero_point)
  autogen: avg_pool2d.plain
  dispatch:
    QuantizedCPU: avg_pool_cpu

- func: avg_pool3d(Tensor self, float scale, int zero_point, int[3] kernel_size, int[3] stride=[], int[3] padding=0, bool ceil_mode=False, bool count_include_pad=True, int? divisor_override=None) -> Tensor
  doc: Like `avg_pool2d`, on volumes.
  meta: return empty_averaged(self, 3, kernel_size, stride, padding, ceil_mode, divisor_override)
  quantized: [self]
  quantizer: per_tensor(scale, zero_point)
  autogen: avg_pool3d.plain
  dispatch:
    QuantizedCPU: avg_pool_cpu

- func: adaptive_avg_pool1d(Tensor self, float scale, int zero_point, SymInt[1] output_size) -> Tensor
  doc: Like `avg_pool1d`, with windows that give a result of `output_size`.
  meta: |
    check_bytes(self, "self")
    return empty_resized(self, 1, output_size)
  quantized: [self]
  quantizer: per_tensor(scale, zero_point)
  autogen: adaptive_avg_pool1d.plain
  dispatch:
    QuantizedCPU: adaptive_avg_pool_cpu

- func: adaptive_avg_pool2d(Tensor self, float scale, int zero_point, SymInt[2] output_size) -> Tensor
  doc: Like `avg_pool2d`, with windows that give a result of `output_size`.
  meta: |
    check_bytes(self, "self")
    return empty_resized(self, 2, output_size)
  quantized: [self]
  quantizer: per_tensor(scale, zero_point)
  autogen: adaptive_avg_pool2d.plain
  dispatch:
    QuantizedCPU: adaptive_avg_pool_cpu

- func: adaptive_avg_pool3d(Tensor self, float scale, int zero_point, SymInt[3] output_size) -> Tensor
  doc: Like `avg_pool3d`, with windows that give a result of `output_size`.
  meta: |
    check_bytes(self, "self")
    return empty_resized(self, 3, output_size)
  quantized: [self]
  quantizer: per_tensor(scale, zero_point)
  autogen: adaptive_avg_pool3d.plain
  dispatch:
    QuantizedCPU: adaptive_avg_pool_cpu

- func: upsample_nearest1d(Tensor self, SymInt[1] output_size, float[]? scale_factors=None) -> Tensor
  doc: Like `upsample_nearest2d`, on signals.
  meta: return empty_upsampled(self, 1, output_size, scale_factors)
  quantizer: like(self)
  dispatch:
    CPU, QuantizedCPU: upsample_nearest_cpu

- func: upsample_nearest2d(Tensor self, SymInt[2] output_size, float[]? scale_factors=None) -> Tensor
  doc: |
    Resizes images as `interpolate` does with `mode="nearest"`. If that was given a
    `scale_factor`, pass it as `scale_factors`, since it decides which pixels are taken.

    The result keeps the input's scale and zero point, so plain codes need neither.
  meta: return empty_upsampled(self, 2, output_size, scale_factors)
  quantizer: like(self)
  dispatch:
    CPU, QuantizedCPU: upsample_nearest_cpu

- func: upsample_nearest3d(Tensor self, SymInt[3] output_size, float[]? scale_factors=None) -> Tensor
  doc: Like `upsample_nearest2d`, on volumes.
  meta: return empty_upsampled(self, 3, output_size, scale_factors)
  quantizer: like(self)
  dispatch:
    CPU, QuantizedCPU: upsample_nearest_cpu

- func: upsample_bilinear2d(Tensor self, float scale, int zero_point, SymInt[2] output_size, bool align_corners=False, float[]? scale_factors=None) -> Tensor
  doc: Like `upsample_nearest2d` with `mode="bilinear"`, on 8-bit codes, requantized.
  meta: |
    check_bytes(self, "self")
    return empty_upsampled(self, 2, output_size, scale_factors)
  quantized: [self]
  quantizer: per_tensor(scale, zero_point)
  autogen: upsample_bilinear2d.plain
  dispatch:
    QuantizedCPU: upsample_bilinear2d_cpu

- func: cat(Tensor[] tensors, float scale, int zero_point, int dim=0) -> Tensor
  doc: |
    Joins quantized tensors of one dtype along `dim`, and requantizes them. The result
    has the layout of the first.
  meta: |
    assert len(tensors) > 0, "tensors must not be empty"
    first = tensors[0]
    if dim < -first.dim() or dim >= first.dim():
        raise IndexError(f"dim {dim} is out of range for {first.dim()} dimensions")
    shape = list(first.shape)
    shape[dim] = 0
    for tensor in tensors:
        assert tensor.dtype == first.dtype, f"tensors must have one dtype, but have {first.dtype} and {tensor.dtype}"
        assert tensor.dim() == first.dim(), f"tensors must have one rank, but have the shapes {first.shape} and {tensor.shape}"
        for i in range(first.dim()):
            assert i == dim % first.dim() or tensor.size(i) == first.size(i), f"tensors may differ only along dim {dim}, but have the shapes {first.shape} and {tensor.shape}"
        shape[dim] = shape[dim] + tensor.size(dim)
    return empty_image(first, shape, first.dtype)
  quantized: [tensors]
  quantizer: per_tensor(scale, zero_point)
  autogen: cat.plain
  dispatch:
    QuantizedCPU: cat_cpu

- func: matmul(Tensor a, Tensor b, float scale, int zero_point) -> Tensor
  doc: |
    `torch.matmul` of two tensors of 8-bit codes, requantized. `b` is packed at each
    call, so for one that does not change, `linear` is faster.
  meta: |
    assert a.dtype == b.dtype, f"a is {a.dtype} but b is {b.dtype}"
    check_bytes(a, "a")
    assert a.dim() >= 1 and b.dim() >= 1, f"a and b must have at least 1 dimension, but have the shapes {a.shape} and {b.shape}"
    assert a.size(-1) == b.size(0 if b.dim() == 1 else -2), f"the shapes {a.shape} and {b.shape} cannot be multiplied"
    shape = list(torch.broadcast_shapes(a.shape[:-2], b.shape[:-2]))
    if a.dim() > 1:
        shape.append(a.size(-2))
    if b.dim() > 1:
        shape.append(b.size(-1))
    return a.new_empty(shape)
  quantized: [a, b]
  quantizer: per_tensor(scale, zero_point)
  autogen: matmul.plain
  dispatch:
    QuantizedCPU: matmul_cpu

# Fused operators on floats. docs/operators.md describes them.

- def: |
    def floats(tensor, name):
        assert tensor.dtype in (torch.float32, torch.bfloat16, torch.float16, torch.float64), f"{name} must hold floats of 16 bits or more, but is {tensor.dtype}"
        return tensor

    def rows(input):
        assert input.dim() > 0, "input must have a dimension"
        return floats(input, "input")

    def shaped(tensor, name, shape):
        assert tensor.shape == tuple(shape), f"{name} must have the shape {tuple(shape)}, but has {tensor.shape}"
        return floats(tensor, name)

    def inverse_rms(input, eps):
        return torch.rsqrt(rows(input).pow(2).mean(-1, keepdim=True) + eps)

    def rms_normalized(input, weight, eps):
        return input * inverse_rms(input, eps) * shaped(weight, "weight", input.shape[-1:])

    def added_to(residual, input):
        assert residual.dtype == input.dtype, f"input is {input.dtype} but residual is {residual.dtype}"
        residual.copy_(input + shaped(residual, "residual", input.shape))
        return residual

    def layer_normalized(input, shape, weight, bias, eps):
        normalized = F.layer_norm(rows(input), shape, eps=eps)
        if weight is not None:
            normalized = normalized * shaped(weight, "weight", shape)
        if bias is not None:
            normalized = normalized + shaped(bias, "bias", shape)
        return normalized

    def halves(input):
        assert rows(input).size(-1) % 2 == 0, f"the last dimension of input must be even, but the shape is {input.shape}"
        return input.chunk(2, -1)

    def silu_gated(input):
        gate, value = halves(input)
        return F.silu(gate) * value

    def gelu_gated(input, approximate):
        gate, value = halves(input)
        return F.gelu(gate, approximate=approximate) * value

- func: rms_norm(Tensor input, Tensor weight, float eps=1e-6) -> Tensor
  doc: Divides each row by its root mean square, and multiplies it by `weight`.
  formula: return rms_normalized(input, weight, eps).to(input.dtype)
  autogen: rms_norm.out

- func: add_rms_norm(Tensor input, Tensor! residual, Tensor weight, float eps=1e-6) -> Tensor
  doc: Adds `input` to `residual` in place, and returns the `rms_norm` of that.
  formula: return rms_normalized(added_to(residual, input), weight, eps).to(input.dtype)

- func: layer_norm(Tensor input, SymInt[] normalized_shape, Tensor? weight=None, Tensor? bias=None, float eps=1e-5) -> Tensor
  doc: As `torch.nn.functional.layer_norm`.
  formula: return layer_normalized(input, normalized_shape, weight, bias, eps).to(input.dtype)
  autogen: layer_norm.out

- func: softmax(Tensor input, int dim) -> Tensor
  doc: As `torch.softmax`.
  formula: return floats(input, "input").softmax(dim)
  autogen: softmax.out

- func: silu_and_mul(Tensor input) -> Tensor
  doc: The `silu` of the first half of each row, times the second half.
  formula: return silu_gated(input)
  autogen: silu_and_mul.out

- func: gelu_and_mul(Tensor input, str approximate="none") -> Tensor
  doc: The `gelu` of the first half of each row, times the second half.
  formula: return gelu_gated(input, approximate)
  autogen: gelu_and_mul.out

# Symmetric quantization to int8 and float8, with the scales in a tensor.

- def: |
    SYMMETRIC = (torch.int8, torch.float8_e4m3fn, torch.float8_e5m2)

    def greatest_code(dtype, name):
        assert dtype in SYMMETRIC, f"{name} must be one of {SYMMETRIC}, but is {dtype}"
        return torch.finfo(dtype).max if dtype.is_floating_point else 127.0

    def codes_of(values, scales, dtype):
        steps = values.float() * scales.reciprocal()
        return (steps if dtype.is_floating_point else steps.round()).to(dtype)

    def quantized_rows(values, dtype):
        assert rows(values).size(-1) > 0, "the rows of input must not be empty"
        greatest = values.abs().amax(-1, keepdim=True).float()
        scales = greatest.clamp(min=1e-30) / greatest_code(dtype, "dtype")
        return codes_of(values, scales, dtype), scales

    def quantized_in_groups(values, dtype, group_size):
        """A whole row is one group, unless `group_size` is given."""
        if group_size is None:
            return quantized_rows(values, dtype)
        assert group_size > 0 and rows(values).size(-1) > 0 and values.size(-1) % group_size == 0, f"input of shape {values.shape} cannot be cut into groups of {group_size}"
        codes, scales = quantized_rows(values.unflatten(-1, (-1, group_size)), dtype)
        return codes.flatten(-2), scales.squeeze(-1)

    def quantized_rms_norm(input, weight, eps, dtype, group_size):
        """A multiple of a row has the same codes, so only the scales are normalized."""
        inverse = inverse_rms(input, eps)
        weighted = input * shaped(weight, "weight", input.shape[-1:])
        codes, scales = quantized_in_groups(weighted, dtype, group_size)
        return codes, (scales * inverse).float()

    def one_scale(scale):
        assert scale.numel() == 1, f"scale must hold 1 value, but has the shape {scale.shape}"
        return floats(scale, "scale").reshape(()).float()

    def quantized_by(values, scale, dtype):
        assert greatest_code(dtype, "dtype") > 0
        return codes_of(floats(values, "input"), one_scale(scale), dtype)

    def values_of(codes, scales, dtype):
        assert greatest_code(codes.dtype, "the dtype of codes") > 0
        return floats((codes.float() * scales).to(dtype), "dtype")

- func: quantize_per_token(Tensor input, ScalarType dtype=int8) -> (Tensor codes, Tensor scales)
  doc: |
    Quantizes each row with a float32 scale of its own, of shape `(..., 1)`.

    `dtype` is int8, float8_e4m3fn or float8_e5m2. A row's greatest magnitude becomes the
    greatest code. A row that is not finite gets a scale that is not finite.
  formula: return quantized_in_groups(input, dtype, None)
  autogen: quantize_per_token.out

- func: quantize_per_group(Tensor input, int group_size, ScalarType dtype=int8) -> (Tensor codes, Tensor scales)
  doc: Like `quantize_per_token`, with a scale for each `group_size` elements of a row.
  formula: return quantized_in_groups(input, dtype, group_size)
  autogen: quantize_per_group.out

- func: quantize_scaled(Tensor input, Tensor scale, ScalarType dtype=int8) -> Tensor
  doc: Like `quantize_per_token`, with one scale that is given. Values out of range saturate.
  formula: return quantized_by(input, scale, dtype)
  autogen: quantize_scaled.out

- func: dequantize_per_token(Tensor codes, Tensor scales, ScalarType dtype=float32) -> Tensor
  doc: The inverse of `quantize_per_token`.
  formula: return values_of(codes, shaped(scales, "scales", (*codes.shape[:-1], 1)), dtype)
  autogen: dequantize_per_token.out

- func: dequantize_per_group(Tensor codes, Tensor scales, ScalarType dtype=float32) -> Tensor
  doc: The inverse of `quantize_per_group`. The shapes give the size of a group.
  formula: |
    assert codes.dim() > 0 and scales.dim() > 0 and scales.size(-1) > 0, f"codes of shape {codes.shape} cannot have scales of shape {scales.shape}"
    groups = codes.unflatten(-1, (scales.size(-1), -1))
    each = shaped(scales, "scales", groups.shape[:-1]).unsqueeze(-1)
    return values_of(groups, each, dtype).flatten(-2)
  autogen: dequantize_per_group.out

- func: dequantize_scaled(Tensor codes, Tensor scale, ScalarType dtype=float32) -> Tensor
  doc: The inverse of `quantize_scaled`.
  formula: return values_of(codes, one_scale(scale), dtype)
  autogen: dequantize_scaled.out

- func: rms_norm_quantize(Tensor input, Tensor weight, float eps=1e-6, ScalarType dtype=int8, int? group_size=None) -> (Tensor codes, Tensor scales)
  doc: "`rms_norm`, and then `quantize_per_token` or `quantize_per_group`, with no rounding between them."
  formula: return quantized_rms_norm(input, weight, eps, dtype, group_size)
  autogen: rms_norm_quantize.out

- func: rms_norm_quantize.scaled(Tensor input, Tensor weight, float eps=1e-6, ScalarType dtype=int8, *, Tensor scale) -> Tensor
  doc: The same with `quantize_scaled`.
  formula: return quantized_by(rms_normalized(input, weight, eps), scale, dtype)

- func: add_rms_norm_quantize(Tensor input, Tensor! residual, Tensor weight, float eps=1e-6, ScalarType dtype=int8, int? group_size=None) -> (Tensor codes, Tensor scales)
  doc: "`add_rms_norm`, and then `quantize_per_token` or `quantize_per_group`."
  formula: return quantized_rms_norm(added_to(residual, input), weight, eps, dtype, group_size)

- func: add_rms_norm_quantize.scaled(Tensor input, Tensor! residual, Tensor weight, float eps=1e-6, ScalarType dtype=int8, *, Tensor scale) -> Tensor
  doc: The same with `quantize_scaled`.
  formula: return quantized_by(rms_normalized(added_to(residual, input), weight, eps), scale, dtype)

- func: layer_norm_quantize(Tensor input, Tensor weight, Tensor bias, float eps=1e-5, ScalarType dtype=int8, int? group_size=None) -> (Tensor codes, Tensor scales)
  doc: "`layer_norm` of each row, and then `quantize_per_token` or `quantize_per_group`."
  formula: return quantized_in_groups(layer_normalized(input, input.shape[-1:], weight, bias, eps), dtype, group_size)

- func: layer_norm_quantize.scaled(Tensor input, Tensor weight, Tensor bias, float eps=1e-5, ScalarType dtype=int8, *, Tensor scale) -> Tensor
  doc: The same with `quantize_scaled`.
  formula: return quantized_by(layer_normalized(input, input.shape[-1:], weight, bias, eps), scale, dtype)

- func: silu_and_mul_quantize(Tensor input, ScalarType dtype=int8, int? group_size=None) -> (Tensor codes, Tensor scales)
  doc: "`silu_and_mul`, and then `quantize_per_token` or `quantize_per_group`."
  formula: return quantized_in_groups(silu_gated(input), dtype, group_size)

- func: silu_and_mul_quantize.scaled(Tensor input, ScalarType dtype=int8, *, Tensor scale) -> Tensor
  doc: The same with `quantize_scaled`.
  formula: return quantized_by(silu_gated(input), scale, dtype)

- func: gelu_and_mul_quantize(Tensor input, str approximate="none", ScalarType dtype=int8, int? group_size=None) -> (Tensor codes, Tensor scales)
  doc: "`gelu_and_mul`, and then `quantize_per_token` or `quantize_per_group`."
  formula: return quantized_in_groups(gelu_gated(input, approximate), dtype, group_size)

- func: gelu_and_mul_quantize.scaled(Tensor input, str approximate="none", ScalarType dtype=int8, *, Tensor scale) -> Tensor
  doc: The same with `quantize_scaled`.
  formula: return quantized_by(gelu_gated(input, approximate), scale, dtype)

# Training with quantization.

- def: |
    def rounded(values):
        """With the gradient of the identity."""
        return values + (values.round() - values).detach()

    def fake_quantized(input, scale, zero_point, quant_min, quant_max):
        assert quant_min <= quant_max, f"quant_min is {quant_min}, above a quant_max of {quant_max}"
        origin = rounded(zero_point.float())
        inverse = floats(scale, "scale").reciprocal()
        code = ((floats(input, "input") * inverse).round() + origin).detach()
        inside = (quant_min <= code) & (code <= quant_max)
        # Masked first, or an infinite input would make the scale's gradient NaN.
        steps = rounded(torch.where(inside, input, 0) * inverse)
        saturated = code.clamp(quant_min, quant_max) - origin
        return (torch.where(inside, steps, saturated) * scale).to(input.dtype)

    def along(values, name, input, axis):
        """One value for each index of that dimension, in a shape that broadcasts."""
        channels = channel_count(input.shape, axis)
        assert values.shape == (channels,), f"{name} must have one value for each of the {channels} channels, but has the shape {values.shape}"
        return values.reshape([channels] + [1] * (input.dim() - axis % input.dim() - 1))

- func: fake_quantize(Tensor input, Tensor scale, Tensor zero_point, int quant_min, int quant_max) -> Tensor
  doc: |
    Quantizes to codes from `quant_min` to `quant_max`, and dequantizes again.

    The gradient passes straight through the rounding, and not through saturation. So
    `scale` can be learned, and `zero_point` too if it holds a float.
  formula: |
    assert scale.numel() == 1 and zero_point.numel() == 1, f"scale and zero_point must each hold 1 value, but have the shapes {scale.shape} and {zero_point.shape}"
    return fake_quantized(input, scale.reshape(()), zero_point.reshape(()), quant_min, quant_max)

- func: fake_quantize.per_channel(Tensor input, Tensor scale, Tensor zero_point, int axis, int quant_min, int quant_max) -> Tensor
  doc: The same, with a scale and a zero point for each index along `axis`.
  formula: |
    scales, zero_points = along(scale, "scale", input, axis), along(zero_point, "zero_point", input, axis)
    return fake_quantized(input, scales, zero_points, quant_min, quant_max)

# Norms and reductions of quantized tensors. Weights and statistics are floats.

- def: |
    def of_channels(values, name, input):
        return along(floats(values, name), name, input, 1).float()

    def with_channel_affine(normalized, weight, bias):
        if weight is not None:
            normalized = normalized * of_channels(weight, "weight", normalized)
        if bias is not None:
            normalized = normalized + of_channels(bias, "bias", normalized)
        return normalized

    def group_normalized(input, count, eps):
        assert input.dim() >= 2, f"input must have a batch and channels, but has the shape {input.shape}"
        assert count > 0 and input.size(1) % count == 0, f"{input.size(1)} channels cannot be cut into {count} groups"
        size = math.prod(input.shape[1:]) // count
        return F.layer_norm(input.reshape(input.size(0), count, size), [size], eps=eps).view_as(input)

    def batch_normalized(input, weight, bias, mean, var, eps):
        factor = torch.rsqrt(of_channels(var, "var", input) + eps)
        if weight is not None:
            factor = factor * of_channels(weight, "weight", input)
        normalized = (input - of_channels(mean, "mean", input)) * factor
        return with_channel_affine(normalized, None, bias)

- func: softmax.quantized(Tensor input, int dim, float scale, int zero_point) -> Tensor
  doc: The same for a quantized tensor.
  formula: return input.softmax(dim)
  quantized: [input]
  quantizer: per_tensor(scale, zero_point)
  autogen: softmax.quantized_plain

- func: layer_norm.quantized(Tensor input, SymInt[] normalized_shape, Tensor? weight, Tensor? bias, float eps, float scale, int zero_point) -> Tensor
  doc: The same for a quantized tensor.
  formula: return layer_normalized(input, normalized_shape, weight, bias, eps)
  quantized: [input]
  quantizer: per_tensor(scale, zero_point)
  autogen: layer_norm.quantized_plain

- func: group_norm(Tensor input, int num_groups, Tensor? weight, Tensor? bias, float eps, float scale, int zero_point) -> Tensor
  doc: As `torch.nn.functional.group_norm`, for a quantized tensor.
  formula: return with_channel_affine(group_normalized(input, num_groups, eps), weight, bias)
  quantized: [input]
  quantizer: per_tensor(scale, zero_point)
  autogen: group_norm.plain

- func: instance_norm(Tensor input, Tensor? weight, Tensor? bias, float eps, float scale, int zero_point) -> Tensor
  doc: "`group_norm` with a group for each channel."
  formula: return with_channel_affine(group_normalized(input, max(channel_count(input.shape, 1), 1), eps), weight, bias)
  quantized: [input]
  quantizer: per_tensor(scale, zero_point)
  autogen: instance_norm.plain

- func: batch_norm(Tensor input, Tensor? weight, Tensor? bias, Tensor mean, Tensor var, float eps, float scale, int zero_point) -> Tensor
  doc: Normalizes dimension 1 of a quantized tensor by the statistics that are given.
  formula: return batch_normalized(input, weight, bias, mean, var, eps)
  quantized: [input]
  quantizer: per_tensor(scale, zero_point)
  autogen: batch_norm.plain

- func: batch_norm_relu(Tensor input, Tensor? weight, Tensor? bias, Tensor mean, Tensor var, float eps, float scale, int zero_point) -> Tensor
  doc: Like `batch_norm`, with negative results replaced by zero.
  formula: return batch_normalized(input, weight, bias, mean, var, eps).clamp(min=0)
  quantized: [input]
  quantizer: per_tensor(scale, zero_point)
  autogen: batch_norm_relu.plain

- func: mean(Tensor self, int[1]? dim, bool keepdim, float scale, int zero_point) -> Tensor
  doc: The mean of a quantized tensor over some dimensions, or with None over all.
  formula: return self.mean(dim, keepdim)
  quantized: [self]
  quantizer: per_tensor(scale, zero_point)
  autogen: mean.plain

- func: clamp(Tensor self, Scalar? min=None, Scalar? max=None) -> Tensor
  doc: Keeps the values of a quantized tensor within either bound, with the same scale and zero point.
  formula: return self.clamp(min, max)
  quantized: [self]
  quantizer: like(self)
  autogen: clamp.out, clamp_, clamp.plain

- func: prelu(Tensor self, Tensor weight, float scale, int zero_point) -> Tensor
  doc: Multiplies negative values by a float `weight`, of one value or one for each channel.
  formula: |
    slope = floats(weight, "weight").reshape(()) if weight.numel() == 1 else of_channels(weight, "weight", self)
    return torch.where(self > 0, self, self * slope)
  quantized: [self]
  quantizer: per_tensor(scale, zero_point)
  autogen: prelu.plain

- func: add_relu.Scalar(Tensor a, Scalar b, float scale, int zero_point) -> Tensor
  doc: The same for a quantized tensor and a number.
  pointwise: max(a + b, 0)
  autogen: add_relu.Scalar_out, add_relu.Scalar_plain

- func: mul_relu(Tensor a, Tensor b, float scale, int zero_point) -> Tensor
  doc: Like `mul`, with negative products replaced by zero.
  pointwise: max(a * b, 0)
  autogen: mul_relu.out, mul_relu.plain

- func: mul_relu.Scalar(Tensor a, Scalar b, float scale, int zero_point) -> Tensor
  doc: The same for a quantized tensor and a number.
  pointwise: max(a * b, 0)
  autogen: mul_relu.Scalar_out, mul_relu.Scalar_plain

- func: relu6(Tensor self, float scale, int zero_point) -> Tensor
  doc: Keeps values from 0 to 6.
  pointwise: min(max(self, 0), 6)
  autogen: relu6.out, relu6_, relu6.plain

- func: hardsigmoid(Tensor self, float scale, int zero_point) -> Tensor
  doc: A piecewise linear function that is close to `sigmoid`.
  pointwise: min(max(self + 3, 0), 6) / 6
  autogen: hardsigmoid.out, hardsigmoid_, hardsigmoid.plain

- func: elu(Tensor self, float alpha, float scale, int zero_point) -> Tensor
  doc: The exponential linear unit.
  pointwise: self if self > 0 else alpha * (exp(self) - 1)
  autogen: elu.out, elu_, elu.plain

- func: celu(Tensor self, float alpha, float scale, int zero_point) -> Tensor
  doc: The form of `elu` whose slope is continuous for every `alpha`.
  pointwise: self if self > 0 else alpha * (exp(self / alpha) - 1)
  autogen: celu.out, celu_, celu.plain

- func: threshold(Tensor self, float threshold, float value, float scale, int zero_point) -> Tensor
  doc: Replaces by `value` what is not above `threshold`.
  pointwise: self if self > threshold else value
  autogen: threshold.out, threshold_, threshold.plain
