#include "kernels/gemm/activations.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

namespace qops::kernels {
namespace {

// The inverse of a subnormal scale can overflow, so this divides instead.
Affine quantize_tiny_row(const float* values, int64_t depth, Range range, float scale,
                         int32_t highest_code, uint8_t* codes) {
  // Such a scale has few bits, and rounded down it would clip the row.
  scale = std::nextafter(scale, 1.0f);
  const int32_t zero_point = std::rint(-range.lowest / scale);
  for (int64_t k = 0; k < depth; ++k) {
    const int32_t code = nearest_code<uint8_t>(values[k] / scale, zero_point);
    codes[k] = std::min(code, highest_code);
  }
  return {scale, zero_point};
}

Affine quantize_row(const StageTable& stages, const float* values, int64_t depth,
                    int32_t highest_code, uint8_t* codes) {
  const Range range = stages.range(values, depth);
  // The width of a range of floats may be too great for a float.
  const double width = static_cast<double>(range.highest) - range.lowest;
  const float scale = width / highest_code;
  if (width == 0 || std::isnan(width)) {
    std::fill_n(codes, depth, 0);
    return {scale, 0};
  }
  if (scale < std::numeric_limits<float>::min()) {
    return quantize_tiny_row(values, depth, range, scale, highest_code, codes);
  }
  const float inverse = 1.0f / scale;
  const int32_t zero_point = std::rint(-range.lowest * inverse);
  stages.quantize(values, depth, {inverse, zero_point, highest_code}, codes);
  return {scale, zero_point};
}

}  // namespace

ActivationBlock::ActivationBlock(const PackedWeight& weight, int64_t most_rows,
                                 bool is_seven_bit)
    : tables_(active_gemm_tables()),
      depth_(weight.depth),
      padded_depth_(weight.padded_depth),
      needs_sums_(weight.has_zero_points),
      is_seven_bit_(is_seven_bit) {
  const Int8Microkernel& narrow = tables_.multiply.seven_bit;
  const Int8Microkernel& wide = is_seven_bit ? narrow : tables_.multiply.eight_bit;
  const int64_t row_bytes =
      padded_depth_ * std::max(narrow.code_bytes, wide.code_bytes);
  capacity_ = std::min(most_rows, block_rows(row_bytes));
  codings_ = std::make_unique_for_overwrite<RowCoding[]>(capacity_);
  codes_ = std::make_unique_for_overwrite<uint8_t[]>(capacity_ * padded_depth_);
  if (narrow.arrange || wide.arrange) {
    arranged_ = std::make_unique_for_overwrite<std::byte[]>(capacity_ * row_bytes);
  }
}

void ActivationBlock::quantize(const float* values, int64_t count) {
  const int32_t highest_code = is_seven_bit_ ? 127 : 255;
  for (int64_t row = 0; row < count; ++row) {
    const Affine to = quantize_row(tables_.stages, values + row * depth_, depth_,
                                   highest_code, row_codes(row));
    codings_[row] = {to.scale, to.zero_point, 0};
  }
  finish(count, is_seven_bit_);
}

void ActivationBlock::copy(const uint8_t* codes, int64_t count, Affine from,
                           uint8_t flip) {
  const int64_t depth = depth_;  // a local, which no store of a byte can change
  uint8_t bits_seen = 0;
  for (int64_t row = 0; row < count; ++row) {
    uint8_t* copied = row_codes(row);
    for (int64_t k = 0; k < depth; ++k) {
      copied[k] = codes[row * depth + k] ^ flip;
      bits_seen |= copied[k];
    }
    codings_[row] = {from.scale, from.zero_point, 0};
  }
  // Both kernels are exact, so the choice shows only in the time.
  finish(count, bits_seen < 128);
}

void ActivationBlock::finish(int64_t count, bool is_seven_bit) {
  kernel_ = is_seven_bit ? &tables_.multiply.seven_bit : &tables_.multiply.eight_bit;
  const int32_t shift = kernel_->code_shift;
  for (int64_t row = 0; row < count; ++row) {
    uint8_t* codes = row_codes(row);
    std::fill(codes + depth_, codes + padded_depth_, 0);
    codings_[row].zero_point -= shift;
    if (needs_sums_) {
      codings_[row].sum = std::accumulate(codes, codes + depth_, 0) - shift * depth_;
    }
  }
  rows_ = {reinterpret_cast<const std::byte*>(codes_.get()),
           padded_depth_ * kernel_->code_bytes, count};
  if (kernel_->arrange) {
    kernel_->arrange(codes_.get(), count * padded_depth_, arranged_.get());
    rows_.first = arranged_.get();
  }
}

}  // namespace qops::kernels
