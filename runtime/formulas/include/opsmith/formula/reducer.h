// Sums packs of values, or finds the greatest or the least. The lanes are joined in the
// same order on every instruction set, and for either `Order`.
#pragma once

#include "opsmith/formula/packs.h"

namespace opsmith::formula {
namespace {

// It takes up to kLongestRun values, or any number of magnitudes.
// The bits of those are in their order, with NaN the greatest, so they need no
// test for it.
template <Sink sink, Order order, bool has_magnitudes>
class Reducer {
 public:
  using Total = std::conditional_t<sink == Sink::kSum, double, float>;

  static constexpr float kNeutral = sink == Sink::kMax   ? -kInfinity
                                    : sink == Sink::kMin ? kInfinity
                                                         : 0;

  OPSMITH_INLINE static Floats apply(Floats a, Floats b) {
    return has_magnitudes       ? Floats(greater(Ints(a), Ints(b)))
           : sink == Sink::kMax ? Lanes::max(a, b)
           : sink == Sink::kMin ? Lanes::min(a, b)
                                : a + b;
  }

  OPSMITH_INLINE Reducer() {
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kVectors; ++v) {
      lanes_[v] = splat(kNeutral);
    }
  }

  OPSMITH_INLINE void add(const Floats* pack) {
    OPSMITH_EACH_VECTOR
    for (int v = 0; v < kVectors; ++v) {
      lanes_[v] = apply(lanes_[v], pack[v]);
    }
    if constexpr (sink != Sink::kSum && !has_magnitudes) {
      nans_ |= nans_of(pack);
    }
  }

  // `repeated` is 0 unless the order is plain.
  OPSMITH_INLINE Total joined_to(Total total, int repeated) {
    if (sink == Sink::kSum && repeated > 0) {
      OPSMITH_EACH_VECTOR
      for (int v = 0; v < kVectors; ++v) {
        Ints lane;
        __builtin_memcpy(&lane, kLaneNumbers + v * kLanes, sizeof lane);
        lanes_[v] = lane < repeated ? Floats{} : lanes_[v];
      }
    }
    fold<kVectors / 2>();
    const float own = folded_pair();
    if constexpr (sink == Sink::kSum) {
      return total + own;
    } else {
      const bool is_better = sink == Sink::kMax ? own > total : own < total;
      const bool has_nan = has_magnitudes ? own != own : Lanes::any(nans_);
      return __builtin_expect(has_nan, 0) ? kNaN : is_better ? own : total;
    }
  }

 private:
  static constexpr int32_t kLaneNumbers[kPack] = {
      0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
      16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};

  // Down to two vectors.
  template <int half>
  OPSMITH_INLINE void fold() {
    if constexpr (half > 1) {
      OPSMITH_EACH_VECTOR
      for (int v = 0; v < half; ++v) {
        lanes_[v] = apply(lanes_[v], lanes_[v + half]);
      }
      fold<half / 2>();
    }
  }

  // Neighbouring elements meet last.
  OPSMITH_INLINE float folded_pair() const {
    if constexpr (order == Order::kPaired && !has_magnitudes) {
      return apply(Lanes::fold<Reducer>(lanes_[0]), Lanes::fold<Reducer>(lanes_[1]))[0];
    } else {
      return Lanes::fold<Reducer>(apply(lanes_[0], lanes_[1]))[0];
    }
  }

  Floats lanes_[kVectors];
  Lanes::Mask nans_ = {};
};

}  // namespace
}  // namespace opsmith::formula
