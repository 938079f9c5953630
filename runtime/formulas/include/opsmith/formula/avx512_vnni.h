// Vectors of 16 floats. What follows, up to OPSMITH_END_OF_TARGET, is compiled for
// AVX-512, so a build needs no flags for it.
#pragma once

#include <immintrin.h>

#include "opsmith/formula/loops.h"

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx512f,avx512bw,fma,f16c"))), \
                             apply_to = function)
#define OPSMITH_END_OF_TARGET _Pragma("clang attribute pop")
#else
#pragma GCC target("avx512f,avx512bw,fma,f16c")
#pragma GCC optimize("schedule-insns", "sched-pressure", "fp-contract=off")
// GCC 12 warns of the undefined vectors in its own intrinsics.
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#define OPSMITH_END_OF_TARGET
#endif

#define OPSMITH_EACH_VECTOR _Pragma("GCC unroll 4")

namespace opsmith::formula {
namespace {

using Floats = float __attribute__((vector_size(64)));
using Ints = int32_t __attribute__((vector_size(64)));
using Words = int16_t __attribute__((vector_size(64)));
using Bytes = int8_t __attribute__((vector_size(64)));

struct Lanes {
  static constexpr bool kIsVector = true;
  static constexpr int kPacks = 2;

  OPSMITH_INLINE static Floats fma(Floats a, Floats b, Floats c) {
    return _mm512_fmadd_ps(a, b, c);
  }
  OPSMITH_INLINE static Floats sqrt(Floats x) { return _mm512_sqrt_ps(x); }
  OPSMITH_INLINE static Floats min(Floats a, Floats b) { return _mm512_min_ps(a, b); }
  OPSMITH_INLINE static Floats max(Floats a, Floats b) { return _mm512_max_ps(a, b); }
  OPSMITH_INLINE static Floats round(Floats x) { return _mm512_roundscale_ps(x, 8); }
  OPSMITH_INLINE static Floats floor(Floats x) { return _mm512_roundscale_ps(x, 9); }
  OPSMITH_INLINE static Floats ceil(Floats x) { return _mm512_roundscale_ps(x, 10); }
  OPSMITH_INLINE static Floats trunc(Floats x) { return _mm512_roundscale_ps(x, 11); }

  OPSMITH_INLINE static Floats times_power_of_two(Floats x, Floats n) {
    return _mm512_scalef_ps(x, n);
  }

  OPSMITH_INLINE static Floats unless_below(Floats x, float limit, Floats value) {
    return x < limit ? Floats{} : value;
  }

  OPSMITH_INLINE static bool any_above(Floats x, float limit) {
    return _mm512_cmp_ps_mask(x, _mm512_set1_ps(limit), _CMP_GT_OQ) != 0;
  }

  using Mask = __mmask16;
  OPSMITH_INLINE static Mask either_is_nan(Floats a, Floats b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_UNORD_Q);
  }
  OPSMITH_INLINE static bool any(Mask mask) { return mask != 0; }

  OPSMITH_INLINE static Floats read_bfloat16(const uint16_t* items) {
    const __m256i words = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(items));
    const Ints order = Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} << 16;
    return Floats(_mm512_maskz_permutexvar_epi16(0xaaaaaaaa, __m512i(order),
                                                 _mm512_castsi256_si512(words)));
  }

  OPSMITH_INLINE static void write_upper_halves(const Ints* pack, int16_t* items) {
    const Ints pairs = Ints{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const Ints order = pairs * 0x40004 + 0x30001;
    _mm512_storeu_si512(items, _mm512_permutex2var_epi16(
                                   __m512i(pack[0]), __m512i(order), __m512i(pack[1])));
  }

  OPSMITH_INLINE static Ints truncated(Floats x) {
    return Ints(_mm512_cvttps_epi32(x));
  }
  OPSMITH_INLINE static Ints nearest(Floats x) { return Ints(_mm512_cvtps_epi32(x)); }

  template <class Item>
  OPSMITH_INLINE static Ints widen(const Item* items) {
    if constexpr (sizeof(Item) == 1) {
      const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(items));
      return Ints(Item(-1) < 0 ? _mm512_cvtepi8_epi32(bytes)
                               : _mm512_cvtepu8_epi32(bytes));
    } else {
      const __m256i words = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(items));
      return Ints(Item(-1) < 0 ? _mm512_cvtepi16_epi32(words)
                               : _mm512_cvtepu16_epi32(words));
    }
  }

  OPSMITH_INLINE static Words halves_of(Ints lower, Ints upper) {
    return Words((lower & 0xffff) | (upper & ~0xffff));
  }

  OPSMITH_INLINE static Ints add_halves(Ints x, int16_t factor) {
    return Ints(_mm512_madd_epi16(__m512i(x), _mm512_set1_epi32(0x10000 + factor)));
  }

  OPSMITH_INLINE static Words words(Ints a, Ints b) {
    return Words(_mm512_packs_epi32(__m512i(a), __m512i(b)));
  }

  OPSMITH_INLINE static bool may_have_failed(Words least) {
    return _mm512_cmpeq_epi16_mask(__m512i(least), _mm512_set1_epi16(INT16_MIN));
  }

  OPSMITH_INLINE static void write_words(const Words* pack, int16_t* items) {
    const __m512i order = _mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7);
    _mm512_storeu_si512(items, _mm512_permutexvar_epi64(order, __m512i(*pack)));
  }

  // A pack fills only half of them.
  template <class Item>
  OPSMITH_INLINE static Bytes bytes(const Words* words) {
    const __m512i all = __m512i(*words);
    return Bytes(Item(-1) < 0 ? _mm512_packs_epi16(all, all)
                              : _mm512_packus_epi16(all, all));
  }

  template <bool is_paired>
  OPSMITH_INLINE static void write_bytes(Bytes given, char* items) {
    __m512i bytes = __m512i(given);
    if constexpr (is_paired) {
      bytes = _mm512_shuffle_epi8(bytes, _mm512_set1_epi64(0x0703060205010400));
    }
    const Ints order =
        is_paired ? Ints{0, 1, 4, 5, 8, 9, 12, 13} : Ints{0, 4, 8, 12, 1, 5, 9, 13};
    _mm256_storeu_si256(
        reinterpret_cast<__m256i*>(items),
        _mm512_castsi512_si256(_mm512_permutexvar_epi32(__m512i(order), bytes)));
  }

  OPSMITH_INLINE static Floats read_halves(const uint16_t* items) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(items)));
  }

  OPSMITH_INLINE static void write_halves(Floats x, uint16_t* items) {
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(items), _mm512_cvtps_ph(x, 8));
  }

  template <class Join>
  OPSMITH_INLINE static Floats fold(Floats x) {
    x = Join::apply(x, _mm512_shuffle_f32x4(x, x, 0x4e));
    x = Join::apply(x, _mm512_shuffle_f32x4(x, x, 0xb1));
    x = Join::apply(x, _mm512_permute_ps(x, 0x4e));
    return Join::apply(x, _mm512_permute_ps(x, 0xb1));
  }
};

}  // namespace
}  // namespace opsmith::formula

#include "opsmith/formula/loop.h"
