// Pads images with their own mirror image, which does not repeat the edge.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/element.h"
#include "kernels/image.h"
#include "kernels/threads.h"

namespace qops::kernels {

// The input position for an output one. `before` is the padding at the start, which
// crops if it is negative. Each padding is less than `size`.
OPSMITH_ELEMENT inline int64_t reflected(int64_t position, int64_t before,
                                         int64_t size) {
  const int64_t inside = position - before;
  return inside < 0 ? -inside : inside < size ? inside : 2 * (size - 1) - inside;
}

struct Reflection {
  ImageShape input;
  int64_t item_bytes;
  int64_t top;
  int64_t left;
  int64_t out_height;
  int64_t out_width;
};

void reflect(const std::byte* input, const Reflection& padding, std::byte* out,
             const Threads& threads);

}  // namespace qops::kernels
