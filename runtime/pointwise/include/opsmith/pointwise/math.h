// The arithmetic that a `pointwise:` formula is evaluated in. Free of torch.
//
// A formula is a template over one of these: Exact, Single<Lanes>, or the Estimate that
// says whether Single is accurate enough.
#pragma once

#include <cmath>
#include <cstdint>

#include "opsmith/visibility.h"

namespace opsmith::pointwise {

// One value at a time through the C library, on the host or on a CUDA device.
template <class T>
struct Exact {
  using Real = T;

  OPSMITH_ELEMENT static T constant(double x) { return static_cast<T>(x); }
  // A NaN on either side gives NaN.
  OPSMITH_ELEMENT static T min(T a, T b) { return a < b || a != a ? a : b; }
  OPSMITH_ELEMENT static T max(T a, T b) { return a > b || a != a ? a : b; }
  OPSMITH_ELEMENT static T abs(T x) { return std::fabs(x); }
  OPSMITH_ELEMENT static T sqrt(T x) { return std::sqrt(x); }
  OPSMITH_ELEMENT static T exp(T x) { return std::exp(x); }
  OPSMITH_ELEMENT static T log(T x) { return std::log(x); }
  OPSMITH_ELEMENT static T tanh(T x) { return std::tanh(x); }
  OPSMITH_ELEMENT static T erf(T x) { return std::erf(x); }
  OPSMITH_ELEMENT static T sigmoid(T x) { return 1 / (1 + std::exp(-x)); }

  OPSMITH_ELEMENT static bool less(T a, T b) { return a < b; }
  OPSMITH_ELEMENT static bool less_equal(T a, T b) { return a <= b; }
  OPSMITH_ELEMENT static bool equal(T a, T b) { return a == b; }
  OPSMITH_ELEMENT static bool negation(bool a) { return !a; }
  OPSMITH_ELEMENT static bool both(bool a, bool b) { return a && b; }
  OPSMITH_ELEMENT static bool either(bool a, bool b) { return a || b; }
  OPSMITH_ELEMENT static T select(bool test, T a, T b) { return test ? a : b; }
};

// What a kernel for several 8-bit inputs is given, for `count` contiguous elements.
template <class Code>
struct Run {
  const Code* const* inputs;
  const float* scales;
  const int32_t* zero_points;
  const double* scalars;
  float out_inverse_scale;
  int32_t out_zero_point;
  Code* out;
  int64_t count;
};

}  // namespace opsmith::pointwise
