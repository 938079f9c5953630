// The value that a step computes on: a vector of float32. It also holds bools, as 0 and
// 1, and integers of up to 16 bits.
#pragma once

#include "opsmith/formula/functions.h"

namespace opsmith::formula {
namespace {

OPSMITH_INLINE Floats truth(Ints test) { return test ? splat(1) : Floats{}; }

// Toward zero. NaN becomes 0.
OPSMITH_INLINE Ints saturated(Floats x, Floats lowest, Floats highest) {
  return to_ints(Lanes::min(Lanes::max(x == x ? x : Floats{}, lowest), highest));
}

// The nearest bfloat16 is the upper half of this. A NaN must have no low bits set.
OPSMITH_INLINE Ints rounded_for_bfloat16(Floats x) {
  return Ints(Bits(x) + (Bits(x) >> 16 & 1) + 0x7fff);
}

[[gnu::noinline, maybe_unused]] Floats narrowed(Floats x, DType dtype) {
  switch (dtype) {
    case DType::kBool:
      return truth(x != 0);
    case DType::kFloat8E4M3:
      return decode<DType::kFloat8E4M3, Floats>(encode<DType::kFloat8E4M3, Ints>(x));
    case DType::kFloat8E5M2:
      return decode<DType::kFloat8E5M2, Floats>(encode<DType::kFloat8E5M2, Ints>(x));
    default:
      return to_floats(saturated(x, splat(lowest_of(dtype)), splat(highest_of(dtype))));
  }
}

struct Real {
  Real() = default;
  OPSMITH_INLINE Real(Floats x) : x(x) {}
  OPSMITH_INLINE Real(double number) : x(splat(number)) {}

#define OPSMITH_UNARY(name, ...) \
  OPSMITH_INLINE Real name() const { return {__VA_ARGS__}; }
#define OPSMITH_BINARY(name, ...)              \
  OPSMITH_INLINE Real name(Real other) const { \
    const Floats y = other.x;                  \
    return {__VA_ARGS__};                      \
  }

  OPSMITH_UNARY(neg, -x)
  OPSMITH_UNARY(abs, magnitude(x))
  OPSMITH_UNARY(square, x* x)
  OPSMITH_UNARY(sqrt, Lanes::sqrt(x))
  OPSMITH_UNARY(exp, exp_of(x))
  OPSMITH_UNARY(exp2, exp2_of(x))
  OPSMITH_UNARY(expm1, expm1_of(x))
  OPSMITH_UNARY(log, log_of<false>(x))
  OPSMITH_UNARY(log2, log_of<true>(x))
  OPSMITH_UNARY(log1p, log1p_of(x))
  OPSMITH_UNARY(tanh, tanh_of(x))
  OPSMITH_UNARY(sigmoid, sigmoid_of(x))
  OPSMITH_UNARY(erf, erf_of(x))
  OPSMITH_UNARY(sin, sine_of<false>(x))
  OPSMITH_UNARY(cos, sine_of<true>(x))
  OPSMITH_UNARY(round, Lanes::round(x))
  OPSMITH_UNARY(floor, Lanes::floor(x))
  OPSMITH_UNARY(ceil, Lanes::ceil(x))
  OPSMITH_UNARY(trunc, Lanes::trunc(x))
  OPSMITH_UNARY(bitwise_not, 1 - x)  // Of a bool. Other dtypes take `bitwise_xor`.
  OPSMITH_UNARY(clone, x)
  OPSMITH_UNARY(detach, x)
  OPSMITH_UNARY(to_float32, x)

  OPSMITH_BINARY(add, x + y)
  OPSMITH_BINARY(sub, x - y)
  OPSMITH_BINARY(mul, x* y)
  OPSMITH_BINARY(div, x / y)
  OPSMITH_BINARY(minimum, y == y ? Lanes::min(y, x) : y)
  OPSMITH_BINARY(maximum, y == y ? Lanes::max(y, x) : y)
  OPSMITH_BINARY(clamp_min, maximum(y))
  OPSMITH_BINARY(clamp_max, minimum(y))
  OPSMITH_BINARY(eq, truth(x == y))
  OPSMITH_BINARY(ne, truth(x != y))
  OPSMITH_BINARY(lt, truth(x < y))
  OPSMITH_BINARY(le, truth(x <= y))
  OPSMITH_BINARY(gt, truth(x > y))
  OPSMITH_BINARY(ge, truth(x >= y))
  OPSMITH_BINARY(bitwise_and, to_floats(to_ints(x) & to_ints(y)))
  OPSMITH_BINARY(bitwise_or, to_floats(to_ints(x) | to_ints(y)))
  OPSMITH_BINARY(bitwise_xor, to_floats(to_ints(x) ^ to_ints(y)))
  // Of 8-bit values, for which every count beyond 8 is the same.
  OPSMITH_BINARY(bitwise_left_shift, x* power_of_two(count(y)))
  OPSMITH_BINARY(bitwise_right_shift, to_floats(to_ints(x) >> count(y)))
#undef OPSMITH_UNARY
#undef OPSMITH_BINARY

  OPSMITH_INLINE Real choose(Real then, Real otherwise) const {
    return {x != 0 ? then.x : otherwise.x};
  }

  // `dtype` fits float32.
  OPSMITH_INLINE Real to(DType dtype) const {
    if (dtype == DType::kBFloat16) {
      return {Floats(rounded_for_bfloat16(x == x ? x : splat(kNaN)) & ~0xffff)};
    }
    if (dtype == DType::kFloat16) {
      uint16_t halves[kLanes];
      Lanes::write_halves(x, halves);
      return {Lanes::read_halves(halves)};
    }
    return {__builtin_expect(dtype == DType::kFloat32, 1) ? x : narrowed(x, dtype)};
  }

  Floats x;

 private:
  OPSMITH_INLINE static Ints count(Floats y) {
    return to_ints(y < 0 ? splat(8) : Lanes::min(y, splat(8)));
  }
};

OPSMITH_INFIX_OPERATORS(OPSMITH_INLINE, Real)

}  // namespace
}  // namespace opsmith::formula
