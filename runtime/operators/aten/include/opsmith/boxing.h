// Turns the dispatcher's values into C++ ones and back. For src/types.cpp.
#pragma once

#include <ATen/core/Dict.h>
#include <ATen/core/List.h>

#include "opsmith/value.h"

namespace opsmith {

template <class T>
struct Unboxer {
  static T read(const Value& value, Arena&) { return value.to<T>(); }
};

template <>
struct Unboxer<Tensor> {
  static const Tensor& read(const Value& value, Arena&) { return value.toTensor(); }
};

template <>
struct Unboxer<std::string_view> {
  static std::string_view read(const Value& value, Arena&) {
    return value.toStringRef();
  }
};

template <class T>
struct Unboxer<c10::ArrayRef<T>> {
  static c10::ArrayRef<T> read(const Value& value, Arena& arena) {
    auto& items = arena.make<SmallVector<T, 4>>();
    for (const Value& item : value.toListRef()) {
      items.push_back(Unboxer<T>::read(item, arena));
    }
    return items;
  }
};

template <class T>
struct Unboxer<std::optional<T>> {
  static std::optional<T> read(const Value& value, Arena& arena) {
    return value.isNone() ? std::nullopt
                          : std::optional<T>(Unboxer<T>::read(value, arena));
  }
};

template <class T>
struct Unboxer<c10::OptionalArrayRef<T>> : Unboxer<std::optional<c10::ArrayRef<T>>> {};

template <class T>
typename Reader<T>::Result Reader<T>::read(const Value& value, Arena& arena) {
  return Unboxer<T>::read(value, arena);
}

template <class T>
void Writer<T>::write(Stack& stack, T value) {
  stack.emplace_back(std::move(value));
}

}  // namespace opsmith
