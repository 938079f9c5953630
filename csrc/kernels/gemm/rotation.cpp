#include "kernels/gemm/rotation.h"

#include <array>
#include <functional>
#include <numbers>

#include "kernels/gemm/gemm_tables.h"

namespace qops::kernels {
namespace {

// A block of each size has its factors from that index on. The signs are the
// Rudin-Shapiro sequence, which the transform spreads evenly; without them, a row's
// mean would gather in one place.
alignas(64) constexpr auto kFactors = [] {
  std::array<float, 2 * kWidestRotation> factors{};
  for (uint64_t block = 1; block <= kWidestRotation; block *= 2) {
    const int stages = std::countr_zero(block);
    const float size = (stages % 2 ? std::numbers::sqrt2 / 2 : 1) / (1 << stages / 2);
    for (uint64_t i = 0; i < block; ++i) {
      factors[block + i] = std::popcount(i & i >> 1) % 2 ? -size : size;
    }
  }
  return factors;
}();

constexpr auto kOnes = [] {
  std::array<float, kWidestRotation> ones{};
  ones.fill(1);
  return ones;
}();

void multiply(const float* a, const float* b, int64_t count, float* out) {
  std::transform(a, a + count, b, out, std::multiplies());
}

}  // namespace

void rotate(const float* values, const float* scales, int64_t depth, float* rotated) {
  const auto hadamard = active_gemm_tables().stages.hadamard;
  const int64_t block = rotation_block(depth), whole = depth & -block;
  const float* factors = kFactors.data() + block;
  // First, so that these stores have ended before the last block reads them.
  multiply(values + whole, scales + whole, depth - whole, rotated + whole);
  for (int64_t first = 0; first < whole; first += block) {
    hadamard(values + first, scales + first, factors, block, rotated + first);
  }
  if (whole < depth) {
    float* last = rotated + depth - block;
    hadamard(last, kOnes.data(), factors, block, last);
  }
}

void rotate_back(float* values, const float* scales, int64_t depth) {
  const auto hadamard = active_gemm_tables().stages.hadamard;
  const int64_t block = rotation_block(depth), whole = depth & -block;
  const auto undo = [&](float* part) {
    hadamard(part, kOnes.data(), kOnes.data(), block, part);
    multiply(part, kFactors.data() + block, block, part);
  };
  if (whole < depth) {
    undo(values + depth - block);
  }
  for (int64_t first = 0; first < whole; first += block) {
    undo(values + first);
  }
  multiply(values, scales, depth, values);
}

}  // namespace qops::kernels
