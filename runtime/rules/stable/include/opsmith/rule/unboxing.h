// Reads the numbers of a rule. None is symbolic here: the fakes are in Python.
#pragma once

#include "opsmith/boxing.h"
#include "opsmith/rule/numbers.h"

namespace opsmith {

template <>
struct Unboxer<rule::Int> : Unboxer<int64_t> {};

template <>
struct Unboxer<rule::Float> : Unboxer<double> {};

template <>
struct Unboxer<rule::Bool> : Unboxer<bool> {};

}  // namespace opsmith
