// Vectors of 4 floats: NEON on Arm, and a lane at a time elsewhere. The other
// instruction sets have the same functions, which give the same bits.
#pragma once

#ifdef __aarch64__
#include <arm_neon.h>
#define OPSMITH_EACH_VECTOR _Pragma("GCC unroll 8")
#else
#define OPSMITH_EACH_VECTOR _Pragma("GCC unroll 1")
#endif

#include "opsmith/formula/loops.h"
#include "opsmith/formula/small_floats.h"

#define OPSMITH_END_OF_TARGET

namespace opsmith::formula {
namespace {

using Floats = float __attribute__((vector_size(16)));
using Ints = int32_t __attribute__((vector_size(16)));
using Words = int16_t __attribute__((vector_size(16)));
using Bytes = int8_t __attribute__((vector_size(16)));

struct Lanes {
  // How many a loop takes between its branches.
  static constexpr int kPacks = 1;

#ifdef __aarch64__
  // Whether it is fast enough to be worth a second copy of a loop.
  static constexpr bool kIsVector = true;

#define OPSMITH_LANEWISE(name, neon, scalar) \
  OPSMITH_INLINE static Floats name(Floats x) { return neon(x); }

  OPSMITH_INLINE static Floats fma(Floats a, Floats b, Floats c) {
    return vfmaq_f32(c, a, b);
  }
#else
  static constexpr bool kIsVector = false;

#define OPSMITH_LANEWISE(name, neon, scalar)                               \
  [[gnu::noinline]] static Floats name(Floats x) {                         \
    return Floats{scalar(x[0]), scalar(x[1]), scalar(x[2]), scalar(x[3])}; \
  }

  [[gnu::noinline]] static Floats fma(Floats a, Floats b, Floats c) {
    for (int lane = 0; lane < 4; ++lane) {
      c[lane] = __builtin_fmaf(a[lane], b[lane], c[lane]);
    }
    return c;
  }
#endif

  OPSMITH_LANEWISE(sqrt, vsqrtq_f32, __builtin_sqrtf)
  OPSMITH_LANEWISE(round, vrndnq_f32, __builtin_rintf)
  OPSMITH_LANEWISE(floor, vrndmq_f32, __builtin_floorf)
  OPSMITH_LANEWISE(ceil, vrndpq_f32, __builtin_ceilf)
  OPSMITH_LANEWISE(trunc, vrndq_f32, __builtin_truncf)
#undef OPSMITH_LANEWISE

  // With a NaN on either side, these give `b`.
  OPSMITH_INLINE static Floats min(Floats a, Floats b) { return a < b ? a : b; }
  OPSMITH_INLINE static Floats max(Floats a, Floats b) { return a > b ? a : b; }

  // Or else 0.
  OPSMITH_INLINE static Floats unless_below(Floats x, float limit, Floats value) {
    return x < limit ? Floats{} : value;
  }

  OPSMITH_INLINE static bool any_above(Floats x, float limit) { return any(x > limit); }

  using Mask = Ints;
  OPSMITH_INLINE static Mask either_is_nan(Floats a, Floats b) {
    return (a != a) | (b != b);
  }
  OPSMITH_INLINE static bool any(Mask mask) {
    return mask[0] | mask[1] | mask[2] | mask[3];
  }

  OPSMITH_INLINE static Floats read_bfloat16(const uint16_t* items) {
    return Floats(widen(items) << 16);
  }

  OPSMITH_INLINE static void write_upper_halves(const Ints* pack, int16_t* items) {
    Words halves[kPack / 8];
    OPSMITH_EACH_VECTOR
    for (int w = 0; w < kPack / 8; ++w) {
      halves[w] = words(pack[2 * w] >> 16, pack[2 * w + 1] >> 16);
    }
    write_words(halves, items);
  }

#ifdef __aarch64__
  OPSMITH_INLINE static Ints truncated(Floats x) { return vcvtq_s32_f32(x); }
  OPSMITH_INLINE static Ints nearest(Floats x) { return vcvtnq_s32_f32(x); }
  OPSMITH_INLINE static bool may_have_failed(Words) { return false; }

  OPSMITH_INLINE static Words words(Ints a, Ints b) {
    return vqmovn_high_s32(vqmovn_s32(a), b);
  }
#else
  // These two fail on NaN and on what int32 cannot hold, and then give INT32_MIN.
  OPSMITH_INLINE static Ints truncated(Floats x) {
    const Ints fits = (x > -0x1p31f) & (x < 0x1p31f);
    return __builtin_convertvector(fits ? x : Floats{} - 0x1p31f, Ints);
  }
  OPSMITH_INLINE static Ints nearest(Floats x) { return truncated(round(x)); }
  OPSMITH_INLINE static bool may_have_failed(Words least) {
    return any(Mask(least == INT16_MIN));
  }

  // It saturates. An instruction set may give them in any order that its writers undo.
  [[gnu::noinline]] static Words words(Ints a, Ints b) {
    Words both = {};
    for (int lane = 0; lane < 8; ++lane) {
      const int32_t x = lane < 4 ? a[lane] : b[lane - 4];
      both[lane] = x < INT16_MIN ? INT16_MIN : x > INT16_MAX ? INT16_MAX : x;
    }
    return both;
  }
#endif

  OPSMITH_INLINE static Words halves_of(Ints lower, Ints upper) {
    return Words((lower & 0xffff) | (upper & ~0xffff));
  }

  // The upper 16 bits, and the lower times `factor`. Both have a sign.
  OPSMITH_INLINE static Ints add_halves(Ints x, int16_t factor) {
    return (x >> 16) + (x << 16 >> 16) * factor;
  }

  template <class Item>
  OPSMITH_INLINE static Ints widen(const Item* items) {
    typedef Item Items __attribute__((vector_size(4 * sizeof(Item))));
    Items loaded;
    __builtin_memcpy(&loaded, items, sizeof loaded);
    return __builtin_convertvector(loaded, Ints);
  }

  OPSMITH_INLINE static void write_words(const Words* pack, int16_t* items) {
    __builtin_memcpy(items, pack, kPack * sizeof(int16_t));
  }

  // Saturates two vectors to int8 or uint8.
  template <class Item>
  OPSMITH_INLINE static Bytes bytes(const Words* words) {
#ifdef __aarch64__
    return Item(-1) < 0 ? Bytes(vqmovn_high_s16(vqmovn_s16(words[0]), words[1]))
                        : Bytes(vqmovun_high_s16(vqmovun_s16(words[0]), words[1]));
#else
    constexpr int kLowest = Item(-1) < 0 ? -128 : 0, kHighest = kLowest + 255;
    Bytes both = {};
    for (int lane = 0; lane < 16; ++lane) {
      const int x = words[lane / 8][lane % 8];
      both[lane] = static_cast<int8_t>(x < kLowest    ? kLowest
                                       : x > kHighest ? kHighest
                                                      : x);
    }
    return both;
#endif
  }

  // If `is_paired`, `words` was given the even elements and the odd ones.
  template <bool is_paired>
  OPSMITH_INLINE static void write_bytes(Bytes x, char* items) {
    if constexpr (is_paired) {
      x = Bytes{x[0], x[4],  x[1], x[5],  x[2],  x[6],  x[3],  x[7],
                x[8], x[12], x[9], x[13], x[10], x[14], x[11], x[15]};
    }
    __builtin_memcpy(items, &x, sizeof x);
  }

  OPSMITH_INLINE static Floats read_halves(const uint16_t* items) {
    return decode<DType::kFloat16, Floats>(widen(items));
  }

  OPSMITH_INLINE static void write_halves(Floats x, uint16_t* items) {
    const Ints codes = encode<DType::kFloat16, Ints>(x);
    for (int lane = 0; lane < 4; ++lane) {
      items[lane] = codes[lane];
    }
  }

  // Joins the two halves of the lanes, again and again. The first has the result.
  template <class Join>
  OPSMITH_INLINE static Floats fold(Floats x) {
    x = Join::apply(x, Floats{x[2], x[3], x[0], x[1]});
    return Join::apply(x, Floats{x[1], x[0], x[3], x[2]});
  }
};

}  // namespace
}  // namespace opsmith::formula

#include "opsmith/formula/loop.h"
