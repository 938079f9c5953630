// Numbers, truth values and errors in `meta:` rules.
#pragma once

#include <c10/core/SymBool.h>
#include <c10/core/SymFloat.h>
#include <c10/core/SymInt.h>

#include "opsmith/types.h"

namespace opsmith::rule {

using Int = c10::SymInt;
using Float = c10::SymFloat;
using Bool = c10::SymBool;
using Str = std::string;

enum class Error {
  RuntimeError,
  ValueError,
  TypeError,
  IndexError,
  NotImplementedError
};

// Thrown inside a rule, which knows the operator's name and adds it.
struct Failure {
  Error error;
  Str message;

  [[noreturn]] void raise_for(const char* op) const;
};

[[noreturn]] void fail(Error error, Str message);

// On symbolic sizes this records an assertion instead of a guard.
template <class Message>
void check(const Bool& holds, const Message& message) {
  if (!holds.expect_true(__FILE__, __LINE__)) {
    fail(Error::RuntimeError, message());
  }
}

// To branch or to index, a symbolic value has to be guarded on.
inline bool decide(const Bool& value) { return value.guard_bool(__FILE__, __LINE__); }
inline int64_t decide(const Int& value) { return value.guard_int(__FILE__, __LINE__); }

inline Bool negation(const Bool& value) { return value.sym_not(); }

// `and` stops at false, and `or` at true. A symbolic first operand is guarded on only
// if the second fails, which Python might never have reached.
template <bool stops_at, class Second>
Bool short_circuit(const Bool& first, const Second& second) {
  if (const auto known = first.maybe_as_bool()) {
    return *known == stops_at ? first : second();
  }
  try {
    return stops_at ? first.sym_or(second()) : first.sym_and(second());
  } catch (const Failure&) {
    if (decide(first) != stops_at) {
      throw;
    }
    return Bool(stops_at);
  }
}

template <class Second>
Bool both(const Bool& first, const Second& second) {
  return short_circuit<false>(first, second);
}

template <class Second>
Bool either(const Bool& first, const Second& second) {
  return short_circuit<true>(first, second);
}

template <class Then, class Otherwise>
auto choose(const Bool& condition, const Then& then, const Otherwise& otherwise) {
  return decide(condition) ? then() : otherwise();
}

// These raise where Python's result would not fit 64 bits.
Int add(const Int& a, const Int& b);
Int subtract(const Int& a, const Int& b);
Int multiply(const Int& a, const Int& b);
Int floor_divide(const Int& a, const Int& b);
Int modulo(const Int& a, const Int& b);
Int power(const Int& base, const Int& exponent);
inline Int negate(const Int& a) { return subtract(Int(0), a); }

inline Float add(const Float& a, const Float& b) { return a + b; }
inline Float subtract(const Float& a, const Float& b) { return a - b; }
inline Float multiply(const Float& a, const Float& b) { return a * b; }
inline Float negate(const Float& a) { return Float(-1.0) * a; }
Float divide(const Float& a, const Float& b);
Float power(const Float& base, const Float& exponent);

inline Int bool_to_int(const Bool& value) { return Int(decide(value) ? 1 : 0); }
inline Float int_to_float(const Int& value) { return static_cast<Float>(value); }
Int floor(const Float& value);
Int ceil(const Float& value);
Int truncate(const Float& value);

template <class T>
concept Number = std::is_same_v<T, Int> || std::is_same_v<T, Float>;

template <Number T>
T min(const T& a, const T& b) {
  return a.min(b);
}

template <Number T>
T max(const T& a, const T& b) {
  return a.max(b);
}

template <Number T>
T abs(const T& a) {
  return a.max(negate(a));
}

template <Number T>
Bool less(const T& a, const T& b) {
  return a.sym_lt(b);
}

template <Number T>
Bool less_equal(const T& a, const T& b) {
  return a.sym_le(b);
}

template <Number T>
Bool greater(const T& a, const T& b) {
  return a.sym_gt(b);
}

template <Number T>
Bool greater_equal(const T& a, const T& b) {
  return a.sym_ge(b);
}

template <class T>
Bool equal(const T& a, const T& b) {
  if constexpr (Number<T>) {
    return a.sym_eq(b);
  } else if constexpr (std::is_same_v<T, Bool>) {
    return Bool(decide(a) == decide(b));
  } else if constexpr (requires(T list) { list.pop_back_n(1); }) {
    Bool same(a.size() == b.size());
    for (size_t i = 0; i < a.size(); ++i) {
      same = both(same, [&] { return rule::equal(a[i], b[i]); });
    }
    return same;
  } else {
    return Bool(a == b);
  }
}

template <class T>
Bool not_equal(const T& a, const T& b) {
  return negation(rule::equal(a, b));
}

}  // namespace opsmith::rule
