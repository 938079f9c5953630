#include "kernels/reflection.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace qops::kernels {
namespace {

// `pixel` is its size in bytes: a constant where that saves a call for each one.
template <class Size>
void reflect_rows(const std::byte* input, const Reflection padding, Size pixel,
                  int64_t first, int64_t end, std::byte* out) {
  const auto [shape, _, top, left, out_height, out_width] = padding;
  // The output columns that are a straight copy.
  const int64_t start = std::clamp<int64_t>(left, 0, out_width);
  const int64_t stop = std::clamp(left + shape.width, start, out_width);
  int64_t image = first / out_height, y = first % out_height;
  for (int64_t row = first; row < end; ++row) {
    const int64_t source = image * shape.height + reflected(y, top, shape.height);
    const std::byte* from = input + source * shape.width * pixel;
    std::byte* to = out + row * out_width * pixel;
    if (start < stop) {
      std::memcpy(to + start * pixel, from + (start - left) * pixel,
                  (stop - start) * pixel);
    }
    for (const auto& [edge, edge_end] :
         {std::pair(int64_t{0}, start), std::pair(stop, out_width)}) {
      for (int64_t x = edge; x < edge_end; ++x) {
        std::memcpy(to + x * pixel, from + reflected(x, left, shape.width) * pixel,
                    pixel);
      }
    }
    if (++y == out_height) {
      y = 0;
      ++image;
    }
  }
}

template <int64_t kBytes>
constexpr std::integral_constant<int64_t, kBytes> kSize;

}  // namespace

void reflect(const std::byte* input, const Reflection& padding, std::byte* out,
             const Threads& threads) {
  const int64_t pixel = padding.input.depth * padding.item_bytes;
  const auto rows = [&](int64_t first, int64_t end) {
    switch (pixel) {
      case 0:
        return;
      case 1:
        return reflect_rows(input, padding, kSize<1>, first, end, out);
      case 4:
        return reflect_rows(input, padding, kSize<4>, first, end, out);
      default:
        return reflect_rows(input, padding, pixel, first, end, out);
    }
  };
  threads.for_each_span(padding.input.count * padding.out_height,
                        padding.out_width * pixel, rows);
}

}  // namespace qops::kernels
