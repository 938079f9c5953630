// Everything here has internal linkage; avx2/elementwise.cpp says why.
#include <immintrin.h>

#include "kernels/gemm/tiles.h"

namespace qops::kernels::avx512_vnni {
namespace {

// A vector holds one step of a whole panel.
struct Tile : TileDefaults {
  static constexpr int kTileRows = 6;
  static constexpr bool kFetchesAhead = true;

  static constexpr int panels(int) { return 4; }

  static __m512i inputs(const std::byte* row) {
    return _mm512_set1_epi32(load_four(row));
  }
};

// vpdpbusd sums in 32 bits, so one kernel is exact for 7-bit and for 8-bit codes.
struct Int8 : Tile {
  using Sum = int32_t;
  // As in avx2/tile_shape.h, lanes of the right width keep it in a register.
  using Sums = int32_t __attribute__((vector_size(64)));

  static __m512i weights(const std::byte* step, int) {
    __m512i codes = _mm512_loadu_si512(step);
    pin(codes);  // or GCC may load them again for each row
    return codes;
  }
  static Sums add_product(Sums sums, __m512i inputs, __m512i weights) {
    return Sums(_mm512_dpbusd_epi32(__m512i(sums), inputs, weights));
  }
};

struct Fp16 : Tile {
  using Sum = float;
  using Sums = __m512;

  static __m512 weights(const std::byte* step, int) {
    // The unmasked form makes GCC 12 warn of its own header.
    return _mm512_maskz_cvtph_ps(
        0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(step)));
  }
  static Sums add_product(Sums sums, __m512i inputs, __m512 weights) {
    return _mm512_fmadd_ps(_mm512_castsi512_ps(inputs), weights, sums);
  }
};

}  // namespace

constinit const MultiplyTable kMultiply{
    .seven_bit = {Tiles<Int8>::microkernel()},
    .narrow_pairs = {Tiles<Int8>::microkernel()},
    .eight_bit = {Tiles<Int8>::microkernel()},
    .fp16 = Tiles<Fp16>::microkernel(),
};

}  // namespace qops::kernels::avx512_vnni
