// Lists of fixed size, such as `int[2]`. For generated code.
#pragma once

#include "opsmith/call.h"

namespace opsmith {

enum class Empty { kRefused, kAllowed };

// A list of fixed size, of which the caller may have given one item for all.
template <class Items, class T = typename Items::value_type>
  requires requires(Items items) { items.begin(); }
SmallVector<T, 4> full_length(const Call& call, const char* name, const Items& items,
                              size_t size, Empty empty) {
  if (items.size() == 1) {
    return SmallVector<T, 4>(size, items[0]);
  }
  OPSMITH_CHECK(items.size() == size || (items.empty() && empty == Empty::kAllowed),
                call.op(), ": ", name, " must have 1 or ", size, " items, but has ",
                items.size());
  return {items.begin(), items.end()};
}

template <class Optional>
  requires requires(Optional value) { value.has_value(); }
auto full_length(const Call& call, const char* name, const Optional& items, size_t size,
                 Empty empty) {
  return items.has_value() ? std::optional(full_length(call, name, *items, size, empty))
                           : std::nullopt;
}

}  // namespace opsmith
