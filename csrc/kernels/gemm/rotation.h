// A fixed orthogonal matrix for each depth. Applied to the rows of both a weight and
// its input, it leaves their product as it was, and spreads a huge value over a block,
// so that it no longer takes the whole range of codes. Stored weights depend on it:
// docs/linear-and-recurrent.md defines it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

namespace qops::kernels {

constexpr int64_t kWidestRotation = 256;

// The blocks follow each other, but the last ends with the row, and may overlap.
constexpr int64_t rotation_block(int64_t depth) {
  return std::bit_floor<uint64_t>(std::clamp<int64_t>(depth, 1, kWidestRotation));
}

// No value grows by as much as this, even where two blocks overlap.
constexpr float kRotationGain = 32;
static_assert(kRotationGain * kRotationGain > 2 * kWidestRotation);

// Rotates `values * scales`. `rotated` may be `values`.
void rotate(const float* values, const float* scales, int64_t depth, float* rotated);

// Rotates the other way, and then multiplies by `scales`.
void rotate_back(float* values, const float* scales, int64_t depth);

}  // namespace qops::kernels
