// The values in `meta:` rules. None is symbolic here: the fakes are in Python.
#pragma once

#include <algorithm>

#include "opsmith/types.h"

namespace opsmith::rule {

using Int = int64_t;
using Float = double;
using Bool = bool;

template <class T>
using List = std::vector<T>;

template <class T>
concept Number = std::is_same_v<T, Int> || std::is_same_v<T, Float>;

auto known(auto value) { return std::optional(value); }
auto decide(auto value) { return value; }
inline bool expect(Bool holds) { return holds; }
inline Bool negation(Bool value) { return !value; }

Bool less(Number auto a, Number auto b) { return a < b; }
Bool less_equal(Number auto a, Number auto b) { return a <= b; }
Bool greater(Number auto a, Number auto b) { return a > b; }
Bool greater_equal(Number auto a, Number auto b) { return a >= b; }
Bool same_number(Number auto a, Number auto b) { return a == b; }

template <Number T>
T min(const T& a, const T& b) {
  return std::min(a, b);
}

template <Number T>
T max(const T& a, const T& b) {
  return std::max(a, b);
}

}  // namespace opsmith::rule
