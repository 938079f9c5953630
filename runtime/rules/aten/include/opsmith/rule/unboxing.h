// Reads the numbers of a rule, which may be symbolic.
#pragma once

#include "opsmith/boxing.h"
#include "opsmith/rule/from_torch.h"

namespace opsmith {

template <>
struct Unboxer<rule::Int> {
  static rule::Int read(const Value& value, Arena&) {
    return value.isInt() ? value.toInt() : rule::from_torch(value.toSymInt());
  }
};

template <>
struct Unboxer<rule::Float> {
  static rule::Float read(const Value& value, Arena&) {
    const at::Scalar number = value.toScalar();
    return number.isSymbolic() ? rule::from_torch(number.toSymFloat())
                               : number.toDouble();
  }
};

template <>
struct Unboxer<rule::Bool> {
  static rule::Bool read(const Value& value, Arena&) {
    return rule::from_torch(value.toSymBool());
  }
};

}  // namespace opsmith
