// Goes through tensors of any strides in the order of an output's memory, so that
// kernels only ever see contiguous runs. Free of torch.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace opsmith {

// A run is long enough to hide the cost of a call, and fits the first-level cache.
constexpr int64_t kRun = 2048;

struct Geometry {
  std::span<const int64_t> sizes;
  std::span<const int64_t> strides;
};

// The steps through an input, innermost first, with neighbours merged where they can
// be.
struct Walk {
  // `input` broadcasts to `output`, which is not empty.
  Walk(Geometry input, Geometry output);

  bool is_contiguous() const { return rank == 1 && steps[0].stride == 1; }

  // Calls `visit(offset, length)` on each row of the `count` elements from `first` on.
  // The elements of a row are `steps[0].stride` apart.
  template <class Visit>
  void for_each_row(int64_t first, int64_t count, const Visit& visit) const {
    const auto [length, stride] = steps[0];
    int64_t index[kMaxRank];
    index[0] = first % length;
    int64_t offset = index[0] * stride;
    for (int d = 1; d < rank; ++d) {
      first /= steps[d - 1].size;
      index[d] = first % steps[d].size;
      offset += index[d] * steps[d].stride;
    }
    while (count > 0) {
      const int64_t row = std::min(count, length - index[0]);
      visit(offset, row);
      count -= row;
      offset -= index[0] * stride;
      index[0] = 0;
      for (int d = 1; d < rank; ++d) {
        offset += steps[d].stride;
        if (++index[d] < steps[d].size) {
          break;
        }
        offset -= index[d] * steps[d].stride;
        index[d] = 0;
      }
    }
  }

  // Only sizes above 1 are kept, and 64 of those would not fit an int64_t.
  static constexpr int kMaxRank = 64;
  struct Step {
    int64_t size;
    int64_t stride;
  };
  Step steps[kMaxRank];
  int rank = 0;
};

template <class T>
class StridedInput {
 public:
  StridedInput(const T* data, Geometry input, Geometry output)
      : data_(data), walk_(input, output) {}

  // The inputs for `count` outputs from `first` on: in place if they are contiguous,
  // and otherwise gathered into `scratch`.
  const T* read(int64_t first, int64_t count, T* scratch) const {
    const int64_t stride = walk_.steps[0].stride;
    const T* found = scratch;
    walk_.for_each_row(first, count, [&](int64_t offset, int64_t length) {
      if (stride == 1 && length == count) {
        found = data_ + offset;
      } else {
        gather(data_ + offset, stride, length, scratch);
        scratch += length;
      }
    });
    return found;
  }

 private:
  static void gather(const T* from, int64_t stride, int64_t count, T* to) {
    if (stride == 1) {
      std::copy_n(from, count, to);
    } else if (stride == 0) {
      std::fill_n(to, count, *from);
    } else {
      for (int64_t i = 0; i < count; ++i) {
        to[i] = from[i * stride];
      }
    }
  }

  const T* data_;
  Walk walk_;
};

template <class T, int64_t size>
struct Scratch {
  Scratch() {}  // Leaves the items uninitialised.
  T items[size];
};

// Calls `run(first, count, inputs...)` with contiguous pieces of each input, for the
// outputs from `begin` to `end`.
template <class Run, class... T>
void for_each_run(int64_t begin, int64_t end, const Run& run,
                  const StridedInput<T>&... inputs) {
  for (int64_t first = begin; first < end; first += kRun) {
    const int64_t count = std::min(kRun, end - first);
    run(first, count, inputs.read(first, count, Scratch<T, kRun>().items)...);
  }
}

}  // namespace opsmith
