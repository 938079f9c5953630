// Numbers, truth values and errors in `meta:` rules, with Python's meaning.
#pragma once

#include <concepts>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace opsmith::rule {

using Str = std::string;

enum class Error {
  RuntimeError,
  ValueError,
  TypeError,
  IndexError,
  NotImplementedError
};

// Thrown inside a rule. Its caller adds the operator's name.
struct Failure : std::runtime_error {
  Failure(Error error, const Str& message) : runtime_error(message), error(error) {}
  Error error;
};

[[noreturn]] void fail(Error error, const Str& message);

// What a value stands for while it is being traced. It lasts until the rule ends, so
// that values need no destructors, which would be most of a rule's machine code.
class Symbol;

struct Bool {
  Bool() = default;
  template <std::same_as<bool> T>
  Bool(T value) : value(value) {}

  // To branch on a symbolic value is to guard on it.
  explicit operator bool() const { return symbol ? guarded() : value; }
  bool guarded() const;

  bool value = false;
  const Symbol* symbol = nullptr;
};

// Raises where Python's result would not fit 64 bits. `/` and `%` round down.
struct Int {
  Int() = default;
  template <std::integral T>
    requires(!std::same_as<T, bool>)
  Int(T value) : value(static_cast<int64_t>(value)) {}

  int64_t decided() const { return symbol ? guarded() : value; }
  int64_t guarded() const;

  int64_t value = 0;
  const Symbol* symbol = nullptr;
};

struct Float {
  Float() = default;
  template <std::floating_point T>
  Float(T value) : value(value) {}

  double value = 0;
  const Symbol* symbol = nullptr;
};

#define OPSMITH_OPERATIONS_OF(T) \
  T operator+(T a, T b);         \
  T operator-(T a, T b);         \
  T operator*(T a, T b);         \
  T operator/(T a, T b);         \
  T operator-(T a);              \
  T power(T base, T exponent);   \
  T min(T a, T b);               \
  T max(T a, T b);               \
  T abs(T a);                    \
  Bool operator==(T a, T b);     \
  Bool operator!=(T a, T b);     \
  Bool operator<(T a, T b);      \
  Bool operator<=(T a, T b);     \
  Bool operator>(T a, T b);      \
  Bool operator>=(T a, T b);
OPSMITH_OPERATIONS_OF(Int)
OPSMITH_OPERATIONS_OF(Float)
#undef OPSMITH_OPERATIONS_OF

Int operator%(Int a, Int b);
Int to_int(Bool value);
Float to_float(Int value);
Int floor(Float value);
Int ceil(Float value);
Int truncate(Float value);

Bool operator!(Bool a);
Bool operator==(Bool a, Bool b);
Bool operator!=(Bool a, Bool b);

// These evaluate both operands, so they are for a second that cannot fail.
Bool operator&&(Bool a, Bool b);
Bool operator||(Bool a, Bool b);
inline Bool operator&&(bool a, Bool b) { return Bool(a) && b; }
inline Bool operator&&(Bool a, bool b) { return a && Bool(b); }
inline Bool operator||(bool a, Bool b) { return Bool(a) || b; }
inline Bool operator||(Bool a, bool b) { return a || Bool(b); }

// `and` stops at false, and `or` at true. A symbolic first operand is guarded on only
// if the second fails, which Python might never have reached.
template <bool stops_at, class Second>
Bool short_circuit(Bool first, const Second& second) {
  if (!first.symbol && first.value == stops_at) {
    return first;
  }
  try {
    const Bool other = second();
    return stops_at ? first || other : first && other;
  } catch (const Failure&) {
    if (static_cast<bool>(first) != stops_at) {
      throw;
    }
    return stops_at;
  }
}

template <class Second>
Bool both(Bool first, const Second& second) {
  return short_circuit<false>(first, second);
}

template <class Second>
Bool either(Bool first, const Second& second) {
  return short_circuit<true>(first, second);
}

// On symbolic sizes this records an assertion instead of a guard.
bool expect(Bool holds);

}  // namespace opsmith::rule
