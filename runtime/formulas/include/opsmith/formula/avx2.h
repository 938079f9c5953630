// Vectors of 8 floats. What follows, up to OPSMITH_END_OF_TARGET, is compiled for AVX2,
// so a build needs no flags for it.
#pragma once

#include <immintrin.h>

#include "opsmith/formula/loops.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,fma,f16c"))), \
                             apply_to = function)
#define OPSMITH_END_OF_TARGET _Pragma("clang attribute pop")
#else
#pragma GCC target("avx2,fma,f16c")
// On x86, GCC otherwise leaves the long chain of each vector after that of the last.
#pragma GCC optimize("schedule-insns", "sched-pressure", "fp-contract=off")
#define OPSMITH_END_OF_TARGET
#endif

#define OPSMITH_EACH_VECTOR _Pragma("GCC unroll 4")

namespace opsmith::formula {
namespace {

using Floats = float __attribute__((vector_size(32)));
using Ints = int32_t __attribute__((vector_size(32)));
using Words = int16_t __attribute__((vector_size(32)));
using Bytes = int8_t __attribute__((vector_size(32)));

struct Lanes {
  static constexpr bool kIsVector = true;
  static constexpr int kPacks = 1;

  OPSMITH_INLINE static Floats fma(Floats a, Floats b, Floats c) {
    return _mm256_fmadd_ps(a, b, c);
  }
  OPSMITH_INLINE static Floats sqrt(Floats x) { return _mm256_sqrt_ps(x); }
  OPSMITH_INLINE static Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
  OPSMITH_INLINE static Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
  OPSMITH_INLINE static Floats round(Floats x) { return _mm256_round_ps(x, 8); }
  OPSMITH_INLINE static Floats floor(Floats x) { return _mm256_round_ps(x, 9); }
  OPSMITH_INLINE static Floats ceil(Floats x) { return _mm256_round_ps(x, 10); }
  OPSMITH_INLINE static Floats trunc(Floats x) { return _mm256_round_ps(x, 11); }

  OPSMITH_INLINE static Floats unless_below(Floats x, float limit, Floats value) {
    return _mm256_and_ps(_mm256_cmp_ps(x, _mm256_set1_ps(limit), _CMP_NLT_UQ), value);
  }

  OPSMITH_INLINE static bool any_above(Floats x, float limit) {
    return _mm256_movemask_ps(_mm256_cmp_ps(x, _mm256_set1_ps(limit), _CMP_GT_OQ)) != 0;
  }

  using Mask = Ints;
  OPSMITH_INLINE static Mask either_is_nan(Floats a, Floats b) {
    return Mask(_mm256_cmp_ps(a, b, _CMP_UNORD_Q));
  }
  OPSMITH_INLINE static bool any(Mask mask) { return _mm256_movemask_ps(Floats(mask)); }

  OPSMITH_INLINE static Floats read_bfloat16(const uint16_t* items) {
    const __m128i words = _mm_loadu_si128(reinterpret_cast<const __m128i*>(items));
    const Ints order = Ints{0, 1, 2, 3, 4, 5, 6, 7} * 0x2020000 + 0x1008080;
    return Floats(
        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(words), __m256i(order)));
  }

  OPSMITH_INLINE static void write_upper_halves(const Ints* pack, int16_t* items) {
    const Words halves[] = {words(pack[0] >> 16, pack[1] >> 16),
                            words(pack[2] >> 16, pack[3] >> 16)};
    write_words(halves, items);
  }

  OPSMITH_INLINE static Ints truncated(Floats x) {
    return Ints(_mm256_cvttps_epi32(x));
  }
  OPSMITH_INLINE static Ints nearest(Floats x) { return Ints(_mm256_cvtps_epi32(x)); }

  template <class Item>
  OPSMITH_INLINE static Ints widen(const Item* items) {
    const auto* const from = reinterpret_cast<const __m128i*>(items);
    if constexpr (sizeof(Item) == 1) {
      const __m128i bytes = _mm_loadl_epi64(from);
      return Ints(Item(-1) < 0 ? _mm256_cvtepi8_epi32(bytes)
                               : _mm256_cvtepu8_epi32(bytes));
    } else {
      const __m128i words = _mm_loadu_si128(from);
      return Ints(Item(-1) < 0 ? _mm256_cvtepi16_epi32(words)
                               : _mm256_cvtepu16_epi32(words));
    }
  }

  OPSMITH_INLINE static Words halves_of(Ints lower, Ints upper) {
    return Words(_mm256_blend_epi16(__m256i(lower), __m256i(upper), 0xaa));
  }

  OPSMITH_INLINE static Ints add_halves(Ints x, int16_t factor) {
    return Ints(_mm256_madd_epi16(__m256i(x), _mm256_set1_epi32(0x10000 + factor)));
  }

  OPSMITH_INLINE static Words words(Ints a, Ints b) {
    return Words(_mm256_packs_epi32(__m256i(a), __m256i(b)));
  }

  OPSMITH_INLINE static bool may_have_failed(Words least) {
    return _mm256_movemask_epi8(__m256i(least == INT16_MIN));
  }

  OPSMITH_INLINE static void write_words(const Words* pack, int16_t* items) {
    auto* const to = reinterpret_cast<__m256i*>(items);
    _mm256_storeu_si256(to, _mm256_permute4x64_epi64(__m256i(pack[0]), 0xd8));
    _mm256_storeu_si256(to + 1, _mm256_permute4x64_epi64(__m256i(pack[1]), 0xd8));
  }

  template <class Item>
  OPSMITH_INLINE static Bytes bytes(const Words* words) {
    const __m256i a = __m256i(words[0]), b = __m256i(words[1]);
    return Bytes(Item(-1) < 0 ? _mm256_packs_epi16(a, b) : _mm256_packus_epi16(a, b));
  }

  template <bool is_paired>
  OPSMITH_INLINE static void write_bytes(Bytes given, char* items) {
    __m256i bytes = __m256i(given);
    if constexpr (is_paired) {
      const Ints zipped = Ints{0, 2, 8, 10, 0, 2, 8, 10} * 0x1010101 + 0x5010400;
      bytes =
          _mm256_permute4x64_epi64(_mm256_shuffle_epi8(bytes, __m256i(zipped)), 0xd8);
    } else {
      bytes =
          _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
    }
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(items), bytes);
  }

  OPSMITH_INLINE static Floats read_halves(const uint16_t* items) {
    return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(items)));
  }

  OPSMITH_INLINE static void write_halves(Floats x, uint16_t* items) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(items), _mm256_cvtps_ph(x, 8));
  }

  template <class Join>
  OPSMITH_INLINE static Floats fold(Floats x) {
    x = Join::apply(x, _mm256_permute2f128_ps(x, x, 1));
    x = Join::apply(x, _mm256_permute_ps(x, 0x4e));
    return Join::apply(x, _mm256_permute_ps(x, 0xb1));
  }
};

}  // namespace
}  // namespace opsmith::formula

#include "opsmith/formula/loop.h"
