// Finds the tensors in an argument or a result. For generated code.
#pragma once

#include "opsmith/types.h"

namespace opsmith {

template <class T, class Visit>
void visit_tensors(const T& value, const Visit& visit) {
  if constexpr (std::is_same_v<T, Tensor>) {
    if (value.defined()) {
      visit(value);
    }
  } else if constexpr (requires { value.has_value(); }) {
    if (value.has_value()) {
      visit_tensors(*value, visit);
    }
  } else if constexpr (requires { value.begin(); }) {
    for (const typename T::value_type& item : value) {
      visit_tensors(item, visit);
    }
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    std::apply([&](const auto&... items) { (visit_tensors(items, visit), ...); },
               value);
  }
}

}  // namespace opsmith
