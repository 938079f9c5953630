// It moves bytes, so one kernel serves every dtype and layout.
#include "cuda/kernels/codes.h"
#include "cuda/kernels/images.h"

namespace qops::cuda {
namespace {

using opsmith::cuda::Divisor, opsmith::cuda::Source;

struct Reflect {
  using Result = Pack<uint8_t, kLanes<uint8_t>>;

  OPSMITH_ELEMENT Source locate(int64_t out_byte) const {
    const kernels::ImageShape& shape = given.input;
    const auto [pixel, byte] = pixel_bytes.divide(out_byte);
    const auto [line, out_column] = out_width.divide(pixel);
    const auto [image, out_row] = out_height.divide(line);
    const int64_t row = kernels::reflected(out_row, given.top, shape.height);
    const int64_t column = kernels::reflected(out_column, given.left, shape.width);
    // Only between the mirrors does the next pixel follow on.
    const int64_t pixels =
        column == out_column - given.left
            ? std::min(shape.width - column, given.out_width - out_column)
            : 1;
    const int64_t first = (image * shape.height + row) * shape.width + column;
    return {first * pixel_bytes.value() + byte, 1, pixels * pixel_bytes.value() - byte};
  }

  OPSMITH_ELEMENT Result operator()(Share share) const {
    return read<uint8_t, Result::kSize>(input, *this, share);
  }

  const uint8_t* input;
  kernels::Reflection given;
  Divisor pixel_bytes{given.input.depth * given.item_bytes};
  Divisor out_width{given.out_width};
  Divisor out_height{given.out_height};
};

}  // namespace

void reflect(const void* input, const kernels::Reflection& reflection,
             const opsmith::cuda::Output& out) {
  if (out.count == 0) {  // the depth may then be no divisor
    return;
  }
  opsmith::cuda::fill({out.queue, out.data, out.count * reflection.item_bytes},
                      Reflect{static_cast<const uint8_t*>(input), reflection});
}

}  // namespace qops::cuda
