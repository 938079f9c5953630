// The shape of a dense batch of images. A 1-D signal is an image one pixel high.
#pragma once

#include <cstdint>

namespace qops::kernels {

// Memory runs over images, rows, columns and then depth. In the contiguous layout each
// channel is an image of depth 1; in channels-last the channels are the depth.
struct ImageShape {
  int64_t count;
  int64_t height;
  int64_t width;
  int64_t depth;
};

}  // namespace qops::kernels
