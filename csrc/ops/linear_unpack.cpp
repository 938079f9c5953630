#include "qops/native/linear_unpack.h"

#include <ATen/ops/_make_per_channel_quantized_tensor.h>
#include <ATen/ops/_make_per_tensor_quantized_tensor.h>

#include <algorithm>

#include "kernels/gemm/pack.h"
#include "ops/packed_tensor.h"
#include "qops/native/linear_format.h"
#include "qops/native/linear_unpack_fp16.h"
#include "qops/native/linear_unpack_plain.h"
#include "qops/native/linear_unpack_rotated.h"
#include "qops/native/linear_unpack_rows.h"
#include "qops/ops/linear_unpack_plain.h"

namespace qops::native {
namespace {

// What the format lacks is left as it was.
void unpack_parts(const PackedTensor& packed, const at::Tensor& weight,
                  const at::Tensor& scales, const at::Tensor& bias) {
  kernels::unpack(packed, static_cast<std::byte*>(weight.mutable_data_ptr()));
  std::copy_n(packed.biases, packed.channels, bias.data_ptr<float>());
  if (packed.scales) {
    std::copy_n(packed.scales, packed.channels, scales.data_ptr<float>());
  }
}

}  // namespace

std::string linear_format_cpu(const at::Tensor& packed_weight) {
  return open_packed(packed_weight, "qops::linear_format", "packed_weight")
      .format->name;
}

void linear_unpack_plain_cpu(const at::Tensor& packed_weight, const at::Tensor& weight,
                             const at::Tensor& scales, const at::Tensor& zero_points,
                             const at::Tensor& bias) {
  const PackedTensor packed =
      open_packed(packed_weight, "qops::linear_unpack_plain", "packed_weight");
  TORCH_CHECK(
      !packed.format->is_rotated,
      "qops::linear_unpack_plain: packed_weight is rotated; "
      "linear_unpack_rotated gives its codes, and linear_unpack_rows its values");
  unpack_parts(packed, weight, scales.fill_(1), bias);
  zero_points.zero_();
  if (packed.zero_points) {
    std::copy_n(packed.zero_points, packed.channels, zero_points.data_ptr<int8_t>());
  }
}

void linear_unpack_rotated_cpu(const at::Tensor& packed_weight, const at::Tensor& codes,
                               const at::Tensor& scales, const at::Tensor& input_scales,
                               const at::Tensor& bias) {
  const PackedTensor packed =
      open_packed_as(kernels::kRotatedInt8, "linear_prepack_rotated", packed_weight,
                     "qops::linear_unpack_rotated");
  unpack_parts(packed, codes, scales, bias);
  std::copy_n(packed.input_scales, packed.depth, input_scales.data_ptr<float>());
}

void linear_unpack_rows_cpu(const at::Tensor& packed_weight, const at::Tensor& indices,
                            const at::Tensor& out) {
  const PackedTensor packed =
      open_packed(packed_weight, "qops::linear_unpack_rows", "packed_weight");
  const at::Tensor rows = indices.to(at::kLong).contiguous();
  float* values = out.data_ptr<float>();
  for (const int64_t row : std::span(rows.const_data_ptr<int64_t>(), rows.numel())) {
    TORCH_CHECK_INDEX(row >= 0 && row < packed.channels,
                      "qops::linear_unpack_rows: index ", row,
                      " is out of range for a weight of ", packed.channels, " rows");
    packed.format->read_channel(packed, row, values);
    values += packed.depth;
  }
}

std::tuple<at::Tensor, std::optional<at::Tensor>> linear_unpack_cpu(
    const at::Tensor& packed_weight) {
  const PackedTensor packed = open_packed_as(kernels::kInt8, "linear_prepack",
                                             packed_weight, "qops::linear_unpack");
  const auto [codes, scales, zero_points, bias] =
      ops::linear_unpack_plain(packed.bytes);
  const at::Tensor weight =
      packed.is_per_channel || packed.channels == 0
          ? at::_make_per_channel_quantized_tensor(codes, scales.to(at::kDouble),
                                                   zero_points.to(at::kLong), 0)
          : at::_make_per_tensor_quantized_tensor(codes, packed.scales[0],
                                                  packed.zero_points[0]);
  return {weight, packed.has_bias ? std::optional(bias) : std::nullopt};
}

std::tuple<at::Tensor, std::optional<at::Tensor>> linear_unpack_fp16_cpu(
    const at::Tensor& packed_weight) {
  const PackedTensor packed = open_packed_as(kernels::kFp16, "linear_prepack_fp16",
                                             packed_weight, "qops::linear_unpack_fp16");
  const auto [halves, ones, zeros, bias] = ops::linear_unpack_plain(packed.bytes);
  return {halves.to(at::kFloat), packed.has_bias ? std::optional(bias) : std::nullopt};
}

}  // namespace qops::native
