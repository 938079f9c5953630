#include <algorithm>
#include <charconv>
#include <cmath>

#include "opsmith/rule/symbol.h"
#include "opsmith/rule/text.h"

namespace opsmith::rule {
namespace {

template <class T>
const Symbol* symbol_of(T a, T b) {
  return a.symbol ? a.symbol : b.symbol;
}

// `plain(x, y, &result)` says whether it overflowed.
template <class Plain>
Int combine(Arithmetic operation, Int a, Int b, Plain plain) {
  if (const Symbol* const symbol = symbol_of(a, b)) {
    return symbol->combine(operation, a, b);
  }
  int64_t result = 0;
  if (plain(a.value, b.value, &result)) {
    fail(Error::RuntimeError, "integer overflow");
  }
  return result;
}

// `plain` is the result if neither operand is symbolic.
template <class T>
T unless_symbolic(Arithmetic operation, T a, T b, T plain) {
  const Symbol* const symbol = symbol_of(a, b);
  return symbol ? symbol->combine(operation, a, b) : plain;
}

template <class T>
Bool compare(Comparison operation, T a, T b, bool plain) {
  const Symbol* const symbol = symbol_of(a, b);
  return symbol ? symbol->compare(operation, a, b) : plain;
}

void check_divisor(Bool is_nonzero) {
  if (!expect(is_nonzero)) {
    fail(Error::RuntimeError, "division by zero");
  }
}

double decided(Float number) {
  return number.symbol ? number.symbol->guard_float() : number.value;
}

Int from_whole(double whole) {
  if (!(whole >= -0x1p63 && whole < 0x1p63)) {
    fail(Error::ValueError,
         "cannot convert " + printed(Float(whole)) + " to an integer");
  }
  return static_cast<int64_t>(whole);
}

}  // namespace

void fail(Error error, const Str& message) { throw Failure(error, message); }

bool Bool::guarded() const { return symbol->guard_bool(); }
int64_t Int::guarded() const { return symbol->guard_int(); }

bool expect(Bool holds) {
  return holds.symbol ? holds.symbol->expect_true() : holds.value;
}

Bool operator!(Bool a) { return a.symbol ? a.symbol->negation() : !a.value; }
Bool operator==(Bool a, Bool b) { return static_cast<bool>(a) == static_cast<bool>(b); }
Bool operator!=(Bool a, Bool b) { return !(a == b); }

Bool operator&&(Bool a, Bool b) {
  return a.symbol ? a.symbol->both(a, b) : a.value ? b : a;
}

Bool operator||(Bool a, Bool b) {
  return a.symbol ? a.symbol->either(a, b) : a.value ? a : b;
}

#define OPSMITH_COMPARISON(T, mark, name)                         \
  Bool operator mark(T a, T b) {                                  \
    return compare(Comparison::name, a, b, a.value mark b.value); \
  }
#define OPSMITH_ORDER_OF(T)                                                        \
  OPSMITH_COMPARISON(T, ==, kEqual)                                                \
  OPSMITH_COMPARISON(T, !=, kNotEqual)                                             \
  OPSMITH_COMPARISON(T, <, kLess)                                                  \
  OPSMITH_COMPARISON(T, <=, kLessEqual)                                            \
  OPSMITH_COMPARISON(T, >, kGreater)                                               \
  OPSMITH_COMPARISON(T, >=, kGreaterEqual)                                         \
  T min(T a, T b) {                                                                \
    return unless_symbolic<T>(Arithmetic::kMin, a, b, std::min(a.value, b.value)); \
  }                                                                                \
  T max(T a, T b) {                                                                \
    return unless_symbolic<T>(Arithmetic::kMax, a, b, std::max(a.value, b.value)); \
  }                                                                                \
  T abs(T a) { return max(a, -a); }
OPSMITH_ORDER_OF(Int)
OPSMITH_ORDER_OF(Float)
#undef OPSMITH_ORDER_OF
#undef OPSMITH_COMPARISON

Int operator+(Int a, Int b) {
  return combine(Arithmetic::kAdd, a, b, [](int64_t x, int64_t y, int64_t* sum) {
    return __builtin_add_overflow(x, y, sum);
  });
}

Int operator-(Int a, Int b) {
  return combine(Arithmetic::kSubtract, a, b, [](int64_t x, int64_t y, int64_t* rest) {
    return __builtin_sub_overflow(x, y, rest);
  });
}

Int operator*(Int a, Int b) {
  return combine(Arithmetic::kMultiply, a, b,
                 [](int64_t x, int64_t y, int64_t* product) {
                   return __builtin_mul_overflow(x, y, product);
                 });
}

Int operator/(Int a, Int b) {
  check_divisor(b != 0);
  return combine(Arithmetic::kDivide, a, b,
                 [](int64_t x, int64_t y, int64_t* quotient) {
                   if (y == -1) {
                     return __builtin_sub_overflow(0, x, quotient);
                   }
                   *quotient = x / y - (x % y != 0 && (x < 0) != (y < 0));
                   return false;
                 });
}

Int operator%(Int a, Int b) {
  check_divisor(b != 0);
  return combine(
      Arithmetic::kModulo, a, b, [](int64_t x, int64_t y, int64_t* remainder) {
        const int64_t truncated = y == -1 ? 0 : x % y;
        *remainder = truncated + (truncated != 0 && (x < 0) != (y < 0) ? y : 0);
        return false;
      });
}

Int operator-(Int a) { return 0 - a; }

Int power(Int base, Int exponent) {
  int64_t remaining = exponent.decided();
  if (remaining < 0) {
    fail(Error::ValueError, "an integer to a negative power is not an integer");
  }
  Int result = 1;
  for (Int square = base; remaining > 0; remaining /= 2) {
    if (remaining % 2) {
      result = result * square;
    }
    if (remaining > 1) {
      square = square * square;
    }
  }
  return result;
}

Float operator+(Float a, Float b) {
  return unless_symbolic<Float>(Arithmetic::kAdd, a, b, a.value + b.value);
}

Float operator-(Float a, Float b) {
  return unless_symbolic<Float>(Arithmetic::kSubtract, a, b, a.value - b.value);
}

Float operator*(Float a, Float b) {
  return unless_symbolic<Float>(Arithmetic::kMultiply, a, b, a.value * b.value);
}

Float operator/(Float a, Float b) {
  check_divisor(b != 0.0);
  return unless_symbolic<Float>(Arithmetic::kDivide, a, b, a.value / b.value);
}

Float operator-(Float a) { return -1.0 * a; }

Float power(Float base, Float exponent) {
  const double x = decided(base), y = decided(exponent), result = std::pow(x, y);
  if (!std::isfinite(result) && std::isfinite(x) && std::isfinite(y)) {
    fail(Error::ValueError,
         text(Float(x), " ** ", Float(y), " is not a finite real number"));
  }
  return result;
}

Int to_int(Bool value) { return value ? 1 : 0; }

Float to_float(Int value) {
  return value.symbol ? value.symbol->to_float() : static_cast<double>(value.value);
}

Int floor(Float value) {
  return value.symbol ? value.symbol->floor() : from_whole(std::floor(value.value));
}

Int ceil(Float value) {
  return value.symbol ? value.symbol->ceil() : from_whole(std::ceil(value.value));
}

Int truncate(Float value) { return value < 0.0 ? ceil(value) : floor(value); }

Str printed(Int value) {
  return value.symbol ? value.symbol->text() : std::to_string(value.value);
}

Str printed(Float value) {
  if (value.symbol) {
    return value.symbol->text();
  }
  char digits[32];
  const Str shortest(digits, std::to_chars(digits, std::end(digits), value.value).ptr);
  return shortest.find_first_of(".en") == Str::npos ? shortest + ".0" : shortest;
}

Str printed(Bool value) {
  return value.symbol ? value.symbol->text() : value.value ? "True" : "False";
}

}  // namespace opsmith::rule
