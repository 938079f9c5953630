// Reads and writes kPack items of each dtype that fits float32.
#pragma once

#include "opsmith/formula/real.h"

namespace opsmith::formula {
namespace {

constexpr int kVectors = kPack / kLanes;

// Which elements the vectors of a pack hold. bfloat16 is widened and narrowed without
// shuffles if they go in pairs, of the even elements and the odd ones.
enum class Order { kPlain, kPaired };

template <DType dtype>
using ItemOf =
    std::conditional_t<size_of(dtype) == 1,
                       std::conditional_t<dtype == DType::kInt8, int8_t, uint8_t>,
                       std::conditional_t<dtype == DType::kInt16, int16_t, uint16_t>>;

template <DType dtype, Order order = Order::kPlain>
OPSMITH_INLINE Floats read_vector(const char* pack, int v) {
  const auto* const items = reinterpret_cast<const ItemOf<dtype>*>(pack) + v * kLanes;
  if constexpr (order == Order::kPaired) {
    static_assert(dtype == DType::kBFloat16);
    Bits pairs;
    __builtin_memcpy(&pairs, pack + v / 2 * sizeof pairs, sizeof pairs);
    return Floats(v % 2 ? pairs & 0xffff0000 : pairs << 16);
  } else if constexpr (dtype == DType::kFloat32) {
    Floats values;
    __builtin_memcpy(&values, pack + v * sizeof values, sizeof values);
    return values;
  } else if constexpr (dtype == DType::kBFloat16) {
    return Lanes::read_bfloat16(items);
  } else if constexpr (dtype == DType::kFloat16) {
    return Lanes::read_halves(items);
  } else if constexpr (is_float(dtype)) {
    return decode<dtype, Floats>(Lanes::widen(items));
  } else if constexpr (dtype == DType::kBool) {
    return truth(Lanes::widen(items) != 0);
  } else {
    return to_floats(Lanes::widen(items));
  }
}

OPSMITH_INLINE Lanes::Mask nans_of(const Floats* pack) {
  Lanes::Mask found = Lanes::either_is_nan(pack[0], pack[1]);
  OPSMITH_EACH_VECTOR
  for (int v = 2; v < kVectors; v += 2) {
    found |= Lanes::either_is_nan(pack[v], pack[v + 1]);
  }
  return found;
}

// They are rare, so one test serves the pack.
OPSMITH_INLINE bool has_nan(const Floats* pack) {
  return __builtin_expect(Lanes::any(nans_of(pack)), 0);
}

template <Order order>
OPSMITH_INLINE void write_bfloat16(const Floats* pack, char* to) {
  Floats values[kVectors];
  OPSMITH_EACH_VECTOR
  for (int v = 0; v < kVectors; ++v) {
    values[v] = pack[v];
  }
  if (has_nan(pack)) {
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kVectors; ++v) {
      values[v] = pack[v] == pack[v] ? pack[v] : splat(kNaN);
    }
  }
  if constexpr (order == Order::kPlain) {
    Ints rounded[kVectors];
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kVectors; ++v) {
      rounded[v] = rounded_for_bfloat16(values[v]);
    }
    Lanes::write_upper_halves(rounded, reinterpret_cast<int16_t*>(to));
  } else {
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kVectors; v += 2) {
      // Halves go up. A tie leaves nothing below, and goes back to the even one.
      const Bits even = Bits(values[v]) + 0x8000, odd = Bits(values[v + 1]) + 0x8000;
      const Words is_tie = Lanes::halves_of(Ints(even), Ints(odd << 16)) == 0;
      const Words pairs = Lanes::halves_of(Ints(even >> 16), Ints(odd)) & ~(is_tie & 1);
      __builtin_memcpy(to + v / 2 * sizeof pairs, &pairs, sizeof pairs);
    }
  }
}

// How many vectors of a pack come to one vector of bytes.
constexpr int kNarrowed = kVectors < 4 ? kVectors : 4;

OPSMITH_INLINE Bytes bytes_of(const Ints* values) {
  const Words words[] = {Lanes::words(values[0], values[1]),
                         Lanes::words(values[kNarrowed - 2], values[kNarrowed - 1])};
  return Lanes::bytes<int8_t>(words);
}

// What `encode` gives, with fewer operations. The last bit of `sum` is worth one of the
// code's, so it rounds. Its upper half has the exponent, and its lower half counts from
// what that exponent exceeds the code's by.
template <DType dtype, Order order>
OPSMITH_INLINE void write_float8(const Floats* pack, char* to) {
  constexpr SmallFloat kLayout = layout_of(dtype);
  constexpr int kDropped = 23 - kLayout.mantissa_bits, kSpare = kDropped - 16;
  constexpr int32_t kNormal = (128 - kLayout.bias) << 23;
  constexpr int kStart = 0x10000 - ((kNormal + (kDropped << 23)) >> kDropped);
  constexpr float kFactor = (1 << kDropped) * (1 + kStart * 0x1p-23f);
  Ints spread[kVectors], bits[kVectors];
  OPSMITH_EACH_VECTOR
  for (int v = 0; v < kVectors; ++v) {
    const Floats size = magnitude(pack[v]);
    const Floats power = Floats(greater(Ints(size), Ints{} + kNormal) & kInfinityBits);
    const Ints sum = Ints(Lanes::fma(power, splat(kFactor), size));
    spread[v] = Lanes::add_halves(sum, 1 << kSpare);
    bits[v] = Ints(pack[v]);
  }
  const bool is_spoilt = has_nan(pack);
  OPSMITH_EACH_VECTOR
  for (int v = 0; v < kVectors; v += kNarrowed) {
    const int last = v + kNarrowed - 1;
    const Words sizes[] = {Lanes::words(spread[v], spread[v + 1]) >> kSpare,
                           Lanes::words(spread[last - 1], spread[last]) >> kSpare};
    Bytes codes =
        lesser(Lanes::bytes<int8_t>(sizes), Bytes{} + int8_t{kLayout.greatest}) |
        (bytes_of(bits + v) & INT8_MIN);
    if (__builtin_expect(is_spoilt, 0)) {
      Ints nans[kNarrowed];
      OPSMITH_EACH_VECTOR
      for (int n = 0; n < kNarrowed; ++n) {
        nans[n] = pack[v + n] != pack[v + n];
      }
      codes = bytes_of(nans) ? Bytes{} + 0x7f : codes;
    }
    Lanes::write_bytes<order == Order::kPaired>(codes, to + v * kLanes);
  }
}

// Toward zero, unless it `rounds`.
template <DType dtype, Order order, bool rounds = false>
OPSMITH_INLINE void write_integers(const Floats* pack, char* to) {
  Ints whole[kVectors];
  OPSMITH_EACH_VECTOR
  for (int v = 0; v < kVectors; ++v) {
    whole[v] = dtype == DType::kBool ? (pack[v] != 0) & 1
               : rounds              ? Lanes::nearest(pack[v])
                                     : Lanes::truncated(pack[v]);
  }
  Words codes[kVectors / 2], least = {};
  OPSMITH_EACH_VECTOR
  for (int v = 0; v < kVectors; v += 2) {
    codes[v / 2] = Lanes::words(whole[v], whole[v + 1]);
    least = v ? lesser(least, codes[v / 2]) : codes[0];
  }
  if (__builtin_expect(Lanes::may_have_failed(least), 0)) {
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kVectors; ++v) {
      whole[v] =
          pack[v] > INT16_MAX ? Ints{} + INT16_MAX : whole[v] & (pack[v] == pack[v]);
    }
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kVectors; v += 2) {
      codes[v / 2] = Lanes::words(whole[v], whole[v + 1]);
    }
  }
  if constexpr (size_of(dtype) == 1) {
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kVectors; v += kNarrowed) {
      Lanes::write_bytes<order == Order::kPaired>(
          Lanes::bytes<ItemOf<dtype>>(codes + v / 2), to + v * kLanes);
    }
  } else {
    static_assert(order == Order::kPlain);
    Lanes::write_words(codes, reinterpret_cast<int16_t*>(to));
  }
}

template <DType dtype, Order order = Order::kPlain>
OPSMITH_INLINE void write_pack(const Floats* pack, char* to) {
  if constexpr (!is_float(dtype)) {
    write_integers<dtype, order>(pack, to);
  } else if constexpr (size_of(dtype) == 1) {
    write_float8<dtype, order>(pack, to);
  } else if constexpr (dtype == DType::kBFloat16) {
    write_bfloat16<order>(pack, to);
  } else {
    static_assert(order == Order::kPlain);
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kVectors; ++v) {
      if constexpr (dtype == DType::kFloat32) {
        __builtin_memcpy(to + v * sizeof(Floats), &pack[v], sizeof(Floats));
      } else {
        Lanes::write_halves(pack[v], reinterpret_cast<uint16_t*>(to) + v * kLanes);
      }
    }
  }
}

}  // namespace
}  // namespace opsmith::formula
