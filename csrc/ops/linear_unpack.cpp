#include "qops/native/linear_unpack.h"

#include <ATen/ops/_make_per_channel_quantized_tensor.h>
#include <ATen/ops/_make_per_tensor_quantized_tensor.h>

#include <algorithm>

#include "kernels/gemm/pack.h"
#include "ops/packed_tensor.h"
#include "qops/native/linear_unpack_fp16.h"
#include "qops/native/linear_unpack_plain.h"
#include "qops/native/linear_unpack_rows.h"
#include "qops/ops/linear_unpack_plain.h"

namespace qops::native {
namespace {

using kernels::WeightType;

PackedTensor open_as(WeightType type, const at::Tensor& packed_weight, const char* op) {
  PackedTensor packed = open_packed(packed_weight, op, "packed_weight");
  TORCH_CHECK(packed.type == type, op, ": packed_weight must come from ",
              type == WeightType::kInt8 ? "linear_prepack" : "linear_prepack_fp16");
  return packed;
}

}  // namespace

void linear_unpack_plain_cpu(const at::Tensor& packed_weight, const at::Tensor& weight,
                             const at::Tensor& scales, const at::Tensor& zero_points,
                             const at::Tensor& bias) {
  const PackedTensor packed =
      open_packed(packed_weight, "qops::linear_unpack_plain", "packed_weight");
  std::copy_n(packed.biases, packed.channels, bias.data_ptr<float>());
  if (packed.type == WeightType::kInt8) {
    kernels::unpack_int8(packed, weight.data_ptr<int8_t>());
    std::copy_n(packed.scales, packed.channels, scales.data_ptr<float>());
    std::copy_n(packed.zero_points, packed.channels, zero_points.data_ptr<int8_t>());
  } else {
    kernels::unpack_fp16(packed, static_cast<uint16_t*>(weight.mutable_data_ptr()));
    scales.fill_(1);
    zero_points.zero_();
  }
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
    kernels::dequantize_channel(packed, row, values);
    values += packed.depth;
  }
}

std::tuple<at::Tensor, std::optional<at::Tensor>> linear_unpack_cpu(
    const at::Tensor& packed_weight) {
  const PackedTensor packed =
      open_as(WeightType::kInt8, packed_weight, "qops::linear_unpack");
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
  const PackedTensor packed =
      open_as(WeightType::kFp16, packed_weight, "qops::linear_unpack_fp16");
  const auto [halves, ones, zeros, bias] = ops::linear_unpack_plain(packed.bytes);
  return {halves.to(at::kFloat), packed.has_bias ? std::optional(bias) : std::nullopt};
}

}  // namespace qops::native
