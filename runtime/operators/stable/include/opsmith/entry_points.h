// The stable ABI takes a kernel as a bare function, so each needs one of its own. The
// generated src/description.cpp makes as many as the library can have.
#pragma once

#include <array>
#include <span>
#include <utility>

#include "opsmith/types.h"

namespace opsmith {

using EntryPoint = void (*)(StableIValue* stack, uint64_t, uint64_t);

OPSMITH_HIDDEN void enter(size_t index, StableIValue* stack);
OPSMITH_HIDDEN std::span<const EntryPoint> library_entry_points();

template <size_t index>
OPSMITH_HIDDEN void entry_point(StableIValue* stack, uint64_t, uint64_t) {
  enter(index, stack);
}

template <size_t... index>
OPSMITH_HIDDEN std::span<const EntryPoint> entry_points(std::index_sequence<index...>) {
  static constexpr std::array<EntryPoint, sizeof...(index)> kAll{entry_point<index>...};
  return kAll;
}

}  // namespace opsmith
