// Turns an operator's arguments into its kernel's. For generated code.
#pragma once

#include "opsmith/codes.h"
#include "opsmith/lists.h"

namespace opsmith {

inline int64_t concrete(const c10::SymInt& n) {
  return n.guard_int(__FILE__, __LINE__);
}

inline bool concrete(const c10::SymBool& b) { return b.guard_bool(__FILE__, __LINE__); }

inline at::IntArrayRef concrete(c10::SymIntArrayRef sizes) {
  return C10_AS_INTARRAYREF_SLOW(sizes);
}

// A template, so that no list converts to its parameter.
template <class Optional>
  requires requires(Optional value) { value.has_value(); }
auto concrete(const Optional& value) -> std::optional<decltype(concrete(*value))> {
  return value.has_value() ? std::optional(concrete(*value)) : std::nullopt;
}

// A list that owns its items, as the reference that functions take.
template <class T, unsigned N>
c10::ArrayRef<T> view(const c10::SmallVector<T, N>& items) {
  return items;
}

template <class T, unsigned N>
std::optional<c10::ArrayRef<T>> view(
    const std::optional<c10::SmallVector<T, N>>& items) {
  return items ? std::optional(view(*items)) : std::nullopt;
}

// A `quantized:` argument as its kernel takes it.
struct Codes {
  at::Tensor integers;
  double scale;
  int64_t zero_point;
};

Codes split_quantized(const Call& call, const char* name, const at::Tensor& tensor);

}  // namespace opsmith
