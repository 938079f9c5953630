// For code that is written once for vectors of any width, with GCC's vector operators.
// An instruction set's `Lanes` adds what the operators lack:
//
//   Floats, Ints, Bits          vectors of float, int32_t and uint32_t, of one size
//   load_first, store_first     fewer floats than a vector has; the rest load as zero
//   clamp(x, lowest, highest)   lets NaN through
//   add_signed(a, b, signs)     a + b * signs, for signs of 1 and -1
//   widen(bytes)                a vector's count of int8_t
//   narrow(a, b, c, d)          one vector of bytes, saturated to 0..255
//
// It is defined in an unnamed namespace, which keeps one instruction set's code from
// being linked into another's.
#pragma once

#include <cstdint>
#include <cstring>

namespace qops::kernels {

// Part of a row: a whole vector, or the short last one.
template <class Lanes>
struct LaneWindow {
  using Floats = typename Lanes::Floats;
  static constexpr int64_t kLanes = sizeof(Floats) / sizeof(float);

  int64_t first;
  int64_t count;

  template <class Visit>
  static void for_each(int64_t size, Visit visit) {
    int64_t first = 0;
    for (; first + kLanes <= size; first += kLanes) {
      visit(LaneWindow{first, kLanes});
    }
    if (first < size) {
      visit(LaneWindow{first, size - first});
    }
  }

  Floats load(const float* row) const {
    return count < kLanes ? Lanes::load_first(row + first, count) : whole<Floats>(row);
  }

  // From a row that is padded to whole vectors.
  template <class Vector, class Item>
  Vector whole(const Item* row) const {
    Vector values;
    std::memcpy(&values, row + first, sizeof(values));
    return values;
  }

  void store(float* row, Floats values) const {
    if (count < kLanes) {
      Lanes::store_first(row + first, count, values);
    } else {
      std::memcpy(row + first, &values, sizeof(values));
    }
  }
};

}  // namespace qops::kernels
