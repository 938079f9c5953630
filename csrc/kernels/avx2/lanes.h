// kernels/lanes.h on 8 lanes.
#pragma once

#include <immintrin.h>

#include <cstdint>

namespace qops::kernels::avx2 {
namespace {

struct Lanes {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = int32_t __attribute__((vector_size(32)));
  using Bits = uint32_t __attribute__((vector_size(32)));

  static __m256i first_lanes(int count) {
    return __m256i(Ints{0, 1, 2, 3, 4, 5, 6, 7} < count);
  }
  static Floats load_first(const float* floats, int count) {
    return _mm256_maskload_ps(floats, first_lanes(count));
  }
  static void store_first(float* floats, int count, Floats vector) {
    _mm256_maskstore_ps(floats, first_lanes(count), vector);
  }
  // Both instructions return their second operand when it is NaN.
  static Floats clamp(Floats x, float lowest, float highest) {
    return _mm256_min_ps(_mm256_set1_ps(highest),
                         _mm256_max_ps(_mm256_set1_ps(lowest), x));
  }
  static Floats add_signed(Floats a, Floats b, Floats signs) {
    return _mm256_fmadd_ps(b, signs, a);
  }
  static Ints widen(const int8_t* bytes) {
    return Ints(_mm256_cvtepi8_epi32(_mm_loadu_si64(bytes)));
  }
  static __m256i narrow(Ints a, Ints b, Ints c, Ints d) {
    const __m256i bytes =
        _mm256_packus_epi16(_mm256_packs_epi32(__m256i(a), __m256i(b)),
                            _mm256_packs_epi32(__m256i(c), __m256i(d)));
    // Packing works within each half of a vector, which interleaves groups of four.
    return _mm256_permutevar8x32_epi32(bytes,
                                       _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
  }
};

}  // namespace
}  // namespace qops::kernels::avx2
