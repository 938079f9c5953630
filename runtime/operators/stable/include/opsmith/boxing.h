// Turns the runtime's values into C++ ones and back. For src/types.cpp.
#pragma once

#include "opsmith/value.h"

namespace opsmith {

template <class T>
struct Unboxer {
  static const T& read(const Value& value, Arena&) { return value.as<T>(); }
};

template <class T>
struct Unboxer<std::vector<T>> {
  static std::vector<T> read(const Value& value, Arena& arena) {
    std::vector<T> items;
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
Value boxed(T value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? boxed(*std::move(value)) : Value();
  } else if constexpr (requires { value.emplace_back(value[0]); }) {
    Value::List items;
    for (size_t i = 0; i < value.size(); ++i) {
      items.push_back(boxed<typename T::value_type>(std::move(value[i])));
    }
    return items;
  } else {
    return value;
  }
}

template <class T>
typename Reader<T>::Result Reader<T>::read(const Value& value, Arena& arena) {
  return Unboxer<T>::read(value, arena);
}

template <class T>
void Writer<T>::write(Stack& stack, T value) {
  stack.push_back(boxed(std::move(value)));
}

}  // namespace opsmith
