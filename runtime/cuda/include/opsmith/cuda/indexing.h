// From an element of a dense output to the memory of an input. Free of torch and CUDA.
#pragma once

#include <bit>
#include <cstdint>
#include <stdexcept>

#include "opsmith/strided.h"
#include "opsmith/visibility.h"

// Before a loop, with the number of times or with nothing for all. An array stays in
// registers only if its loops are unrolled; unrolling a rare loop only uses them up.
#ifdef __CUDA_ARCH__
#define OPSMITH_PRAGMA(text) _Pragma(#text)
#define OPSMITH_UNROLL(times) OPSMITH_PRAGMA(unroll times)
#else
#define OPSMITH_UNROLL(times)
#endif

namespace opsmith::cuda {

struct Division {
  int64_t quotient;
  int64_t remainder;
};

// A GPU has no instruction that divides integers, so below 2^31 this multiplies.
class Divisor {
 public:
  Divisor() = default;

  // `value` is positive.
  explicit Divisor(int64_t value) : value_(value) {
    if (value <= INT32_MAX) {
      shift_ = std::bit_width(static_cast<uint32_t>(value - 1));
      multiplier_ = (((int64_t{1} << shift_) - value) << 32) / value + 1;
    }
  }

  OPSMITH_ELEMENT int64_t value() const { return value_; }

  // `n` is not negative.
  OPSMITH_ELEMENT Division divide(int64_t n) const {
    if ((n | value_) > INT32_MAX) {
      return {n / value_, n % value_};
    }
    const auto small = static_cast<uint32_t>(n);
    const auto high = static_cast<uint32_t>(uint64_t{small} * multiplier_ >> 32);
    const uint32_t quotient = (high + small) >> shift_;
    return {quotient, small - quotient * static_cast<uint32_t>(value_)};
  }

 private:
  int64_t value_ = 1;
  uint32_t multiplier_ = 1;
  uint32_t shift_ = 0;
};

// `count` consecutive outputs come from `offset` on, `stride` apart.
struct Source {
  int64_t offset;
  int64_t stride;
  int64_t count;
};

// A Walk that is small enough to be the argument of a kernel.
class Strides {
 public:
  // As for torch's own CUDA kernels.
  static constexpr int kMaxRank = 25;

  // `input` broadcasts to `output`, which is dense and not empty.
  Strides(Geometry input, Geometry output) {
    const Walk walk(input, output);
    if (walk.rank > kMaxRank) {
      throw std::runtime_error(
          "on CUDA, an input may have at most 25 dimensions that are not laid out as "
          "the output's; make it contiguous");
    }
    rank_ = walk.rank;
    for (int d = 0; d < rank_; ++d) {
      steps_[d] = {Divisor(walk.steps[d].size), walk.steps[d].stride};
    }
  }

  Strides() = default;

  // Whether each element has the offset that it has in the output.
  bool is_dense() const { return rank_ == 1 && steps_[0].stride == 1; }

  OPSMITH_ELEMENT Source locate(int64_t element) const {
    const Step& inner = steps_[0];
    if (rank_ == 1) {
      return {element * inner.stride, inner.stride, inner.size.value() - element};
    }
    Division left = inner.size.divide(element);
    const int64_t count = inner.size.value() - left.remainder;
    int64_t offset = left.remainder * inner.stride;
    OPSMITH_UNROLL(1)
    for (int d = 1; d < rank_ - 1; ++d) {
      left = steps_[d].size.divide(left.quotient);
      offset += left.remainder * steps_[d].stride;
    }
    return {offset + left.quotient * steps_[rank_ - 1].stride, inner.stride, count};
  }

 private:
  struct Step {
    Divisor size;
    int64_t stride = 0;
  };

  int rank_ = 1;
  Step steps_[kMaxRank];
};

}  // namespace opsmith::cuda
