// Reads the dispatcher's values as the types that rules have. For src/types.cpp.
#pragma once

#include "opsmith/boxing.h"
#include "opsmith/rule.h"
#include "opsmith/rule/unboxing.h"

namespace opsmith {

template <>
struct Unboxer<rule::Unused> {
  static rule::Unused read(const Value&, Arena&) { return {}; }
};

template <>
struct Unboxer<rule::Tensor> {
  static rule::Tensor read(const Value& value, Arena&) { return {&value.toTensor()}; }
};

template <class T>
struct Unboxer<rule::List<T>> {
  static rule::List<T> read(const Value& value, Arena& arena) {
    rule::List<T> items;
    for (const Value& item : value.toListRef()) {
      items.append(Unboxer<T>::read(item, arena));
    }
    return items;
  }
};

}  // namespace opsmith
