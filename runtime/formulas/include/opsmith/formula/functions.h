// The transcendental functions, on an instruction set's `Floats`. Each is within 4
// units in the last place, and treats NaN, infinities and subnormals as the C library
// does.
#pragma once

#include "opsmith/formula/small_floats.h"

namespace opsmith::formula {
namespace {

using Bits = uint32_t __attribute__((vector_size(sizeof(Floats))));

constexpr int kLanes = sizeof(Floats) / sizeof(float);
constexpr float kInfinity = __builtin_inff(), kNaN = __builtin_nanf("");
constexpr float kLn2 = 0.693147182f, kLog2E = 1.44269502f;

OPSMITH_INLINE Floats splat(float x) { return x - Floats{}; }
OPSMITH_INLINE Floats to_floats(Ints x) { return __builtin_convertvector(x, Floats); }
OPSMITH_INLINE Ints to_ints(Floats x) { return __builtin_convertvector(x, Ints); }
OPSMITH_INLINE Floats magnitude(Floats x) { return Floats(Ints(x) & INT32_MAX); }

OPSMITH_INLINE Ints greater(Ints a, Ints b) { return a > b ? a : b; }

template <class Vector>
OPSMITH_INLINE Vector lesser(Vector a, Vector b) {
  return a < b ? a : b;
}

OPSMITH_INLINE Floats with_sign_of(Floats x, Floats value) {
  return Floats((Ints(x) & INT32_MIN) | (Ints(value) & INT32_MAX));
}

template <class... Higher>
OPSMITH_INLINE Floats polynomial([[maybe_unused]] Floats x, float lowest,
                                 Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return Lanes::fma(polynomial(x, higher...), x, splat(lowest));
  }
}

// The same from pairs of terms, whose chain is half as long. A processor looks too few
// instructions ahead to hide a long one.
template <class... Higher>
OPSMITH_INLINE Floats in_pairs(Floats x, Floats square, float lowest, float next,
                               Higher... higher) {
  const Floats pair = Lanes::fma(x, splat(next), splat(lowest));
  if constexpr (sizeof...(higher) == 0) {
    return pair;
  } else if constexpr (sizeof...(higher) == 1) {
    return Lanes::fma(square, splat(higher...), pair);
  } else {
    return Lanes::fma(square, in_pairs(x, square, higher...), pair);
  }
}

// The whole number nearest to `x * factor`, which is below 2^22.
template <int bias = 127>
struct Nearest {
  OPSMITH_INLINE Nearest(Floats x, Floats factor) {
    const Floats shifted = Lanes::fma(x, factor, splat(0x1.8p23f + bias));
    real = shifted - (0x1.8p23f + bias);
    biased = Bits(shifted);
  }

  OPSMITH_INLINE Floats power_of_two() const { return Floats(biased << 23); }

  Floats real;
  // Its low bits are the number plus `bias`.
  Bits biased;
};

OPSMITH_INLINE Floats power_of_two(Ints n) { return Floats((n + 127) << 23); }

// (e^r - 1 - r) / r^2 for |r| <= ln 2 / 2. The polynomials here are minimax fits.
OPSMITH_INLINE Floats curvature_of_exp(Floats r) {
  return in_pairs(r, r * r, 0.49999997f, 0.166665435f, 0.0416671932f, 0.00836652983f,
                  0.00138831139f);
}

OPSMITH_INLINE Floats small_expm1(Floats r) {
  return Lanes::fma(r * r, curvature_of_exp(r), r);
}

OPSMITH_INLINE Floats small_exp(Floats r) {
  return Lanes::fma(r * r, curvature_of_exp(r), r + 1);
}

// x - n ln 2, with ln 2 in two parts.
OPSMITH_INLINE Floats beyond_powers(Floats x, Floats n) {
  return Lanes::fma(n, splat(1.90465421e-9f), Lanes::fma(n, splat(-kLn2), x));
}

// e^r 2^n. Two factors reach the subnormals and infinity, or one instruction does.
template <class Own = Lanes>
OPSMITH_INLINE Floats scaled_exp(Floats r, const Nearest<254>& n) {
  if constexpr (requires { &Own::times_power_of_two; }) {
    return Own::times_power_of_two(small_exp(r), n.real);
  } else {
    const Bits half = n.biased >> 1 << 23;
    return small_exp(r) * Floats(half) * Floats((n.biased << 23) - half);
  }
}

// What would underflow is not computed: processors take a hundred times as long over
// it, and masks are made of it.
OPSMITH_INLINE Floats exp_of(Floats x) {
  const Floats bounded = Lanes::unless_below(x, -104, Lanes::min(splat(89), x));
  const Nearest<254> n(bounded, splat(kLog2E));
  return Lanes::unless_below(x, -104, scaled_exp(beyond_powers(bounded, n.real), n));
}

OPSMITH_INLINE Floats exp2_of(Floats x) {
  const Floats bounded = Lanes::unless_below(x, -151, Lanes::min(splat(129), x));
  const Nearest<254> n(bounded, splat(1));
  return Lanes::unless_below(x, -151, scaled_exp((bounded - n.real) * kLn2, n));
}

// Where the power of two is infinite, the result would be subnormal, and is 0.
OPSMITH_INLINE Floats sigmoid_of(Floats x) {
  const Floats bounded = Lanes::min(splat(30), Lanes::max(splat(-89), x));
  const Nearest n(bounded, splat(-kLog2E));
  const Floats near = small_exp(beyond_powers(-bounded, n.real));
  return 1 / Lanes::fma(near, n.power_of_two(), splat(1));
}

// For |x| < 80.
OPSMITH_INLINE Floats moderate_expm1(Floats x) {
  const Nearest n(x, splat(kLog2E));
  const Floats power = n.power_of_two();
  return Lanes::fma(small_expm1(beyond_powers(x, n.real)), power, power - 1);
}

OPSMITH_INLINE Floats expm1_of(Floats x) {
  const Floats bounded = Lanes::min(splat(20), Lanes::max(splat(-20), x));
  return x > 20 ? exp_of(x) : with_sign_of(x, moderate_expm1(bounded));
}

OPSMITH_INLINE Floats tanh_of(Floats x) {
  const Floats grown = moderate_expm1(Lanes::min(splat(20), magnitude(x + x)));
  return with_sign_of(x, grown / (grown + 2));
}

// 1 - erfc x. The polynomials are log2(erfc x) / x, and (2^r - 1) / r.
OPSMITH_INLINE Floats erf_of(Floats x) {
  const Floats size = Lanes::min(splat(4), magnitude(x));
  const Floats bend =
      in_pairs(size, size * size, -0.918443441f, -0.148329839f, 0.0278753322f,
               -0.000296768063f, -0.00180590095f, 0.000549671939f, -5.87296818e-05f);
  const Floats slope = Lanes::fma(size, bend, splat(-1.62790704f));
  const Nearest n(size, slope);
  const Floats r = Lanes::fma(size, slope, -n.real), power = n.power_of_two();
  const Floats rest = in_pairs(r, r * r, 0.240226492f, 0.0555036664f, 0.00961824786f,
                               0.00133877667f, 0.000153983972f);
  const Floats growth = Lanes::fma(r, rest, splat(kLn2));
  return with_sign_of(x, Lanes::fma(growth, r * power, power - 1));
}

// x = m 2^e with m near 1, and ln m = 2 artanh((m - 1) / (m + 1)).
template <bool is_binary>
OPSMITH_INLINE Floats log_of(Floats x) {
  constexpr int32_t kRootOfHalf = 0x3f3504f3;
  const Floats normal = magnitude(x < 0x1p-126f ? x * 0x1p24f : x);
  const Ints moved = Ints(normal) - kRootOfHalf;
  const Floats e = to_floats(moved >> 23) - (x < 0x1p-126f ? splat(24) : Floats{});
  const Floats m = Floats((moved & 0x7fffff) + kRootOfHalf), s = (m - 1) / (m + 1);
  const Floats rest = polynomial(s * s, 2 / 3.f, 2 / 5.f, 2 / 7.f, 2 / 9.f);
  // 2s is (m - 1) (1 - s), whose first factor is exact.
  const Floats ln_m = Lanes::fma(s, Lanes::fma(s * s, rest, 1 - m), m - 1);
  Floats result =
      is_binary ? Lanes::fma(ln_m, splat(kLog2E), e) : Lanes::fma(e, splat(kLn2), ln_m);
  result = x < kInfinity ? result : x;
  result = x == 0 ? splat(-kInfinity) : result;
  return x < 0 ? splat(kNaN) : result;
}

// The quotient puts back what rounding 1 + x has lost.
OPSMITH_INLINE Floats log1p_of(Floats x) {
  const Floats sum = x + 1, lost = (x - (sum - 1)) / sum;
  return log_of<false>(sum) + (lost == lost ? lost : Floats{});
}

// Beyond this, three floats of pi / 2 are too few.
constexpr float kGreatestAngle = 0x1p15f;

[[gnu::noinline, maybe_unused]] Floats with_great_angles(Floats x, Floats results,
                                                         bool is_cosine) {
  for (int lane = 0; lane < kLanes; ++lane) {
    if (__builtin_fabsf(x[lane]) > kGreatestAngle) {
      results[lane] = is_cosine ? __builtin_cos(x[lane]) : __builtin_sin(x[lane]);
    }
  }
  return results;
}

template <bool is_cosine>
OPSMITH_INLINE Floats sine_of(Floats x) {
  const Nearest<0> n(x, splat(0.636619747f));
  Floats r = Lanes::fma(n.real, splat(-0x1.921fb6p0f), x);
  r = Lanes::fma(n.real, splat(0x1.777a5cp-25f), r);
  r = Lanes::fma(n.real, splat(0x1.ee59dap-50f), r);
  const Floats square = r * r;
  const Floats odd = polynomial(square, -1 / 6.f, 1 / 120.f, -1 / 5040.f, 1 / 362880.f);
  const Floats even = polynomial(square, 1.f, -1 / 2.f, 1 / 24.f, -1 / 720.f,
                                 1 / 40320.f, -1 / 3628800.f);
  const Bits quadrant = n.biased + (is_cosine ? 1 : 0);
  Floats result = (quadrant & 1) != 0 ? even : Lanes::fma(r * square, odd, r);
  result = (quadrant & 2) != 0 ? -result : result;
  return Lanes::any_above(magnitude(x), kGreatestAngle)
             ? with_great_angles(x, result, is_cosine)
             : result;
}

}  // namespace
}  // namespace opsmith::formula
