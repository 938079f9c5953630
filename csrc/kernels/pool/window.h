// Where the windows of a pooling operator lie.
#pragma once

#include <cstdint>

#include "kernels/element.h"
#include "kernels/image.h"

namespace qops::kernels {

// The positions of one window that are not padding: `count` of them from `first` on, a
// dilation apart. A dilated window can miss the input altogether.
struct Taps {
  int64_t first;
  int64_t count;
};

// Along the rows, or along the columns.
struct PoolAxis {
  int64_t kernel;
  int64_t stride;
  int64_t padding;
  int64_t dilation;
  int64_t outputs;

  OPSMITH_ELEMENT Taps taps(int64_t output, int64_t size) const {
    const int64_t start = output * stride - padding;
    const int64_t skipped = start < 0 ? (-start - 1) / dilation + 1 : 0;
    const int64_t first = start + skipped * dilation;
    const int64_t fitting = first < size ? (size - 1 - first) / dilation + 1 : 0;
    return {first, fitting < kernel - skipped ? fitting : kernel - skipped};
  }
};

// An output is the greatest code in its window, and its index is `row * width + column`
// of the first tap that has that code. A window without taps gives the lowest code, and
// the index of its `first` row and column, as torch's float operator does.
struct Pooling {
  ImageShape input;
  PoolAxis rows;
  PoolAxis columns;
};

}  // namespace qops::kernels
