// What `meta:` rules are rendered into. Each function has the meaning of the Python
// that it is named after, and leaves symbolic sizes symbolic.
#pragma once

#include "opsmith/rule_numbers.h"
#include "opsmith/rule_outputs.h"
#include "opsmith/rule_sequences.h"

namespace opsmith::rule {

// An argument of the operator, as the type that rules have for it.
template <class To, class From>
To from_argument(const From& value) {
  if constexpr (requires { value.has_value(); }) {
    return value.has_value() ? To(from_argument<typename To::value_type>(*value))
                             : std::nullopt;
  } else if constexpr (requires { value.isSymbolic(); }) {
    return value.isSymbolic() ? value.toSymFloat() : Float(value.toDouble());
  } else if constexpr (IsList<To>) {
    To items;
    for (const auto& item : value) {
      items.push_back(from_argument<typename To::value_type>(item));
    }
    return items;
  } else {
    return To(value);
  }
}

Str text(const Int& value);
Str text(const Float& value);
Str text(const Bool& value);
Str text(MemoryFormat value);
inline Str text(const Str& value) { return value; }
inline Str text(ScalarType value) { return dtype_name(value); }
Str text(Device value);

template <class T>
Str items_text(const List<T>& items) {
  Str joined;
  for (const T& item : items) {
    joined += (joined.empty() ? "" : ", ") + text(item);
  }
  return joined;
}

template <class T>
Str text(const List<T>& items) {
  return "[" + items_text(items) + "]";
}

template <class T>
Str tuple_text(const List<T>& items) {
  return "(" + items_text(items) + (items.size() == 1 ? ",)" : ")");
}

template <class T>
Str text(const std::optional<T>& value) {
  return value ? text(*value) : "None";
}

template <class T>
Str tuple_text(const std::optional<T>& value) {
  return value ? tuple_text(*value) : "None";
}

Str join(std::initializer_list<std::string_view> parts);

template <class... Parts>
Str join(const Parts&... parts) {
  return join({std::string_view(parts)...});
}

}  // namespace opsmith::rule
