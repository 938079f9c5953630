// The messages of `meta:` rules. Values print as Python prints them.
#pragma once

#include <utility>

#include "opsmith/rule/sequences.h"

// The message is made only if the condition fails.
#define OPSMITH_ASSERT(condition, ...)                               \
  (::opsmith::rule::expect(condition)                                \
       ? void()                                                      \
       : ::opsmith::rule::fail(::opsmith::rule::Error::RuntimeError, \
                               ::opsmith::rule::text(__VA_ARGS__)))

namespace opsmith::rule {

Str printed(Int value);
Str printed(Float value);
Str printed(Bool value);
Str printed(MemoryFormat value);
inline Str printed(const Str& value) { return value; }
inline Str printed(ScalarType value) { return dtype_name(value); }
inline Str printed(Device value) { return device_name(value); }

template <class T>
Str printed_items(const List<T>& items) {
  Str joined;
  const char* separator = "";
  for (const T& item : items) {
    joined.append(std::exchange(separator, ", ")).append(printed(item));
  }
  return joined;
}

template <class T>
Str printed(const List<T>& items) {
  return "[" + printed_items(items) + "]";
}

template <class T>
Str printed(const std::optional<T>& value) {
  return value.has_value() ? printed(*value) : "None";
}

template <class T>
Str as_tuple(const List<T>& items) {
  return "(" + printed_items(items) + (items.size() == 1 ? ",)" : ")");
}

template <class T>
Str as_tuple(const std::optional<T>& value) {
  return value.has_value() ? as_tuple(*value) : "None";
}

// Something to print. It only refers to it, so that a message takes little code.
struct Part {
  Part(const char* literal) : value(literal) {}

  template <class T>
  Part(const T& given)
      : value(&given),
        print([](const void* own) { return printed(*static_cast<const T*>(own)); }) {}

  const void* value;
  Str (*print)(const void*) = nullptr;
};

Str join(std::initializer_list<Part> parts);

template <class... T>
Str text(const T&... parts) {
  return join({Part(parts)...});
}

}  // namespace opsmith::rule
