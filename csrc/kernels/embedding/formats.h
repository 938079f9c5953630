// Tells a table of 8 bits from one of 4 by its contents, since its shape fits either.
//
// Read as 4 bits, half of all 8-bit rows have a valid scale. Read as 8 bits, hardly any
// 4-bit row has codes that its scale and bias explain.
#pragma once

#include "kernels/embedding/embedding_table.h"
#include "kernels/embedding/row.h"

namespace qops::kernels {

// Holds for every row that Row<4>::pack gives.
OPSMITH_ELEMENT inline bool fits_4_bits(const uint8_t* row, int64_t bytes) {
  const RowScaling found = Row<4>::scaling(row + bytes - Row<4>::kScalingBytes, 0);
  // The scale is negative if rounding has lifted the bias above the whole row.
  const bool is_possible =
      found.scale > 0 || -15 * found.scale <= std::fabs(found.bias) / 1024 + 1e-6f;
  return std::isfinite(found.scale) && std::isfinite(found.bias) && found.scale != 0 &&
         is_possible;
}

// Holds for rows whose codes span their range, as Row<8>::pack's do, and for rows that
// were made with a zero point.
OPSMITH_ELEMENT inline bool fits_8_bits(const uint8_t* row, int64_t bytes) {
  const int64_t width = bytes - Row<8>::kScalingBytes;
  if (width < 0) {
    return false;
  }
  const RowScaling found = Row<8>::scaling(row, width);
  // These are what a 4-bit row's bias of 0, and its scale of 1 if it is constant,
  // become.
  const auto bias_bits = same_bits<uint32_t>(found.bias);
  const bool is_telltale = (bias_bits != 0 && bias_bits >> 16 == 0) ||
                           (found.scale == 0 && (bias_bits & 0xffff) == 0x3c00);
  const float range = 255 * found.scale;
  if (is_telltale || range < 0 || !std::isfinite(found.bias + range)) {
    return false;
  }
  uint8_t lowest = width > 0 ? 255 : 0, highest = 0;
  for (int64_t column = 0; column < width; ++column) {
    lowest = row[column] < lowest ? row[column] : lowest;
    highest = row[column] > highest ? row[column] : highest;
  }
  // A range is the difference of two of the row's floats.
  const bool is_range =
      range == 0 || (width > 1 && range >= std::fabs(found.bias) * 0x1p-25f);
  const float top_code = 255 * (range / (range + 1e-8f));
  if (is_range && lowest == 0 && std::fabs(highest - top_code) <= 1) {
    return true;
  }
  const float zero_point = found.scale > 0 ? -found.bias / found.scale : 0;
  return zero_point > 0.5f && zero_point < 255.5f &&
         std::fabs(zero_point - std::rint(zero_point)) < 1e-3f;
}

// Whether every row of a sample fits the other format, and some row does not fit this.
OPSMITH_ELEMENT inline bool has_other_bits(const PackedRows& rows) {
  constexpr int64_t kSamples = 32;
  const bool is_8 = rows.bits == 8;
  const int64_t bytes = is_8 ? Row<8>::bytes(rows.width) : Row<4>::bytes(rows.width);
  const int64_t step = rows.count / kSamples + 1;
  // A table that is read rightly seldom gets past its second row here.
  for (int64_t index = 0; index < rows.count; index += step) {
    const uint8_t* row = rows.bytes + index * rows.stride;
    if (!(is_8 ? fits_4_bits(row, bytes) : fits_8_bits(row, bytes))) {
      return false;
    }
  }
  for (int64_t index = 0; index < rows.count; index += step) {
    const uint8_t* row = rows.bytes + index * rows.stride;
    if (!(is_8 ? fits_8_bits(row, bytes) : fits_4_bits(row, bytes))) {
      return true;
    }
  }
  return false;
}

}  // namespace qops::kernels
