// The values in `meta:` rules, which may be symbolic, and what only they can do.
#pragma once

#include <c10/core/SymBool.h>
#include <c10/core/SymFloat.h>
#include <c10/core/SymInt.h>

#include "opsmith/types.h"

namespace opsmith::rule {

using Int = c10::SymInt;
using Float = c10::SymFloat;
using Bool = c10::SymBool;

template <class T>
using List = c10::SmallVector<T, c10::kDimVectorStaticSize>;

template <class T>
concept Number = std::is_same_v<T, Int> || std::is_same_v<T, Float>;

// The value, unless it is symbolic.
inline std::optional<bool> known(const Bool& value) { return value.maybe_as_bool(); }
inline std::optional<int64_t> known(const Int& value) { return value.maybe_as_int(); }
inline std::optional<double> known(const Float& value) {
  return value.is_symbolic() ? std::nullopt : std::optional(value.as_float_unchecked());
}

// To branch or to index, a symbolic value has to be guarded on.
inline bool decide(const Bool& value) { return value.guard_bool(__FILE__, __LINE__); }
inline int64_t decide(const Int& value) { return value.guard_int(__FILE__, __LINE__); }
inline double decide(const Float& value) {
  return value.guard_float(__FILE__, __LINE__);
}

// On symbolic sizes this records an assertion instead of a guard.
inline bool expect(const Bool& holds) { return holds.expect_true(__FILE__, __LINE__); }

inline Bool negation(const Bool& value) { return value.sym_not(); }

Bool less(const Number auto& a, const Number auto& b) { return a.sym_lt(b); }
Bool less_equal(const Number auto& a, const Number auto& b) { return a.sym_le(b); }
Bool greater(const Number auto& a, const Number auto& b) { return a.sym_gt(b); }
Bool greater_equal(const Number auto& a, const Number auto& b) { return a.sym_ge(b); }
Bool same_number(const Number auto& a, const Number auto& b) { return a.sym_eq(b); }

template <Number T>
T min(const T& a, const T& b) {
  return a.min(b);
}

template <Number T>
T max(const T& a, const T& b) {
  return a.max(b);
}

}  // namespace opsmith::rule
