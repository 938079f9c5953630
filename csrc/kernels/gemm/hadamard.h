// The Hadamard transform, written once for vectors of any width. Sums and differences
// are taken at the distances 1, 2, 4 and so on, in that order, so every instruction set
// gives the same bits.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#include "kernels/gemm/rotation.h"
#include "kernels/lanes.h"

namespace qops::kernels {

// lanes.h says what `Lanes` is.
template <class Lanes>
class Hadamard {
 public:
  template <int kSize = kWidestRotation>
  static void transform(const float* values, const float* scales, const float* factors,
                        int64_t size, float* out) {
    if constexpr (kSize < kLanes) {
      of_few(values, scales, factors, size, out);
    } else if (size < kSize) {
      transform<kSize / 2>(values, scales, factors, size, out);
    } else {
      of_vectors<kSize / kLanes>(values, scales, factors, out);
    }
  }

 private:
  using Floats = typename Lanes::Floats;
  using Window = LaneWindow<Lanes>;
  static constexpr int kLanes = Window::kLanes;
  // How many vectors the registers hold, with room to work.
  static constexpr int kHeld = kLanes == 16 ? 16 : 8;

  template <class Value>
  [[gnu::always_inline]] static void across(Value* values, int count) {
#pragma GCC unroll 4
    for (int distance = 1; distance < count; distance *= 2) {
#pragma GCC unroll 16
      for (int i = 0; i < count; ++i) {
        if (i & distance) {
          const Value low = values[i - distance], high = values[i];
          values[i - distance] = low + high;
          values[i] = low - high;
        }
      }
    }
  }

  template <int kDistance, int... kLane>
  static Floats within(Floats x, std::integer_sequence<int, kLane...> lanes) {
    if constexpr (kDistance == kLanes) {
      return x;
    } else {
      constexpr Floats kSigns{(kLane & kDistance ? -1.0f : 1.0f)...};
      const Floats partners = __builtin_shufflevector(x, x, (kLane ^ kDistance)...);
      return within<2 * kDistance>(Lanes::add_signed(partners, x, kSigns), lanes);
    }
  }

  // Transforms the vectors that `read` gives, and stores them `step` floats apart.
  template <int kCount, class Read>
  static void pass(float* out, int64_t first, int64_t step, Read read) {
    Floats held[kCount];
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) {
      held[i] = read(Window{first + i * step, kLanes});
    }
    across(held, kCount);
#pragma GCC unroll 16
    for (int i = 0; i < kCount; ++i) {
      Window{first + i * step, kLanes}.store(out, held[i]);
    }
  }

  template <int kVectors>
  [[gnu::flatten]] static void of_vectors(const float* values, const float* scales,
                                          const float* factors, float* out) {
    constexpr int kNear = kVectors < kHeld ? kVectors : kHeld, kFar = kVectors / kNear;
    static_assert(kFar <= kHeld);
    constexpr int64_t kGroup = kNear * kLanes;
    for (int64_t first = 0; first < kFar * kGroup; first += kGroup) {
      pass<kNear>(out, first, kLanes, [&](Window at) {
        return within<1>(at.load(values) * at.load(scales) * at.load(factors),
                         std::make_integer_sequence<int, kLanes>());
      });
    }
    for (int64_t first = 0; kFar > 1 && first < kGroup; first += kLanes) {
      pass<kFar>(out, first, kGroup, [&](Window at) { return at.load(out); });
    }
  }

  static void of_few(const float* values, const float* scales, const float* factors,
                     int size, float* out) {
    for (int i = 0; i < size; ++i) {
      out[i] = values[i] * scales[i] * factors[i];
    }
    across(out, size);
  }
};

}  // namespace qops::kernels
