// What can be done to a value that is being traced. Only the aten ABI has any.
#pragma once

#include "opsmith/rule/numbers.h"

namespace opsmith::rule {

enum class Arithmetic { kAdd, kSubtract, kMultiply, kDivide, kModulo, kMin, kMax };
enum class Comparison { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };

// Of two operands, one has this symbol, and the other may be concrete.
class Symbol {
 public:
  virtual Int combine(Arithmetic operation, Int a, Int b) const = 0;
  virtual Float combine(Arithmetic operation, Float a, Float b) const = 0;
  virtual Bool compare(Comparison operation, Int a, Int b) const = 0;
  virtual Bool compare(Comparison operation, Float a, Float b) const = 0;
  virtual Bool both(Bool a, Bool b) const = 0;
  virtual Bool either(Bool a, Bool b) const = 0;

  virtual Bool negation() const = 0;
  virtual Float to_float() const = 0;
  virtual Int floor() const = 0;
  virtual Int ceil() const = 0;

  virtual bool guard_bool() const = 0;
  virtual int64_t guard_int() const = 0;
  virtual double guard_float() const = 0;
  virtual bool expect_true() const = 0;
  virtual Str text() const = 0;

 protected:
  ~Symbol() = default;
};

}  // namespace opsmith::rule
