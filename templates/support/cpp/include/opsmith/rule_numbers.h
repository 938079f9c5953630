// Numbers, truth values and errors in `meta:` rules.
#pragma once

#include "opsmith/rule_values.h"

namespace opsmith::rule {

using Str = std::string;

template <class T>
concept IsList = std::is_same_v<T, List<typename T::value_type>>;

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

template <class Message>
void check(const Bool& holds, const Message& message) {
  if (!expect(holds)) {
    fail(Error::RuntimeError, message());
  }
}

// `and` stops at false, and `or` at true. A symbolic first operand is guarded on only
// if the second fails, which Python might never have reached.
template <bool stops_at, class Second>
Bool short_circuit(const Bool& first, const Second& second) {
  if (const auto value = known(first)) {
    return *value == stops_at ? first : second();
  }
  try {
    return stops_at ? Bool(first | second()) : Bool(first & second());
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
Int to_int(double whole);
Int floor(const Float& value);
Int ceil(const Float& value);
Int truncate(const Float& value);

template <Number T>
T abs(const T& a) {
  return rule::max(a, negate(a));
}

template <class T>
Bool equal(const T& a, const T& b) {
  if constexpr (Number<T>) {
    return same_number(a, b);
  } else if constexpr (std::is_same_v<T, Bool>) {
    return Bool(decide(a) == decide(b));
  } else if constexpr (IsList<T>) {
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
