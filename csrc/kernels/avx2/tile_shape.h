// What the microkernels on sixteen registers of 32 bytes share.
#pragma once

#include <immintrin.h>

#include "kernels/gemm/tiles.h"

namespace qops::kernels {
namespace {

struct Avx2Tile : TileDefaults {
  using Sum = int32_t;
  // Unlike __m256i, whose lanes are 64 bits, this stays in a register across a loop of
  // 32-bit additions in GCC.
  using Sums = int32_t __attribute__((vector_size(32)));
  static constexpr int kTileRows = 6;
  static constexpr bool kIsUnrolled = true;

  // Few rows take several panels at once, to keep as many sums and loads in flight.
  static constexpr int panels(int rows) { return rows == 1 ? 4 : rows == 2 ? 2 : 1; }

  static __m256i weights(const std::byte* bytes, int) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(bytes));
  }
  static __m256i inputs(const std::byte* row) {
    return _mm256_set1_epi32(load_four(row));
  }
};

}  // namespace
}  // namespace qops::kernels
