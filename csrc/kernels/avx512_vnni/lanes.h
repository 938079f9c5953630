// kernels/lanes.h on 16 lanes.
#pragma once

#include <immintrin.h>

#include <cstdint>

namespace qops::kernels::avx512_vnni {
namespace {

struct Lanes {
  using Floats = float __attribute__((vector_size(64)));
  using Ints = int32_t __attribute__((vector_size(64)));
  using Bits = uint32_t __attribute__((vector_size(64)));

  // The unmasked forms make GCC 12 warn of its own header.
  static constexpr __mmask16 kAll = 0xffff;

  static Floats load_first(const float* floats, int count) {
    return _mm512_maskz_loadu_ps((1 << count) - 1, floats);
  }
  static void store_first(float* floats, int count, Floats vector) {
    _mm512_mask_storeu_ps(floats, (1 << count) - 1, vector);
  }
  // Both instructions return their second operand when it is NaN.
  static Floats clamp(Floats x, float lowest, float highest) {
    return _mm512_maskz_min_ps(kAll, _mm512_set1_ps(highest),
                               _mm512_maskz_max_ps(kAll, _mm512_set1_ps(lowest), x));
  }
  static Floats add_signed(Floats a, Floats b, Floats signs) {
    return _mm512_fmadd_ps(b, signs, a);
  }
  static Ints widen(const int8_t* bytes) {
    return Ints(_mm512_maskz_cvtepi8_epi32(
        kAll, _mm_loadu_si128(reinterpret_cast<const __m128i*>(bytes))));
  }
  static __m512i narrow(Ints a, Ints b, Ints c, Ints d) {
    const __m512i bytes =
        _mm512_packus_epi16(_mm512_packs_epi32(__m512i(a), __m512i(b)),
                            _mm512_packs_epi32(__m512i(c), __m512i(d)));
    // Packing works within each quarter of a vector, which interleaves groups of four.
    const __m512i order =
        _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return _mm512_maskz_permutexvar_epi32(kAll, order, bytes);
  }
};

}  // namespace
}  // namespace qops::kernels::avx512_vnni
