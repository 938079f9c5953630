#include "kernels/pool/scan.h"

#include <algorithm>

#include "kernels/affine.h"

namespace qops::kernels {
namespace {

// No window has more along that axis.
int64_t most_taps(const PoolAxis& axis, int64_t size) {
  return std::min(axis.kernel, (size - 1) / axis.dilation + 1);
}

// These loops are simple enough for the compiler to vectorise.
template <class Code>
Code greatest(const Code* codes, int64_t count, int64_t step) {
  Code best = kLowestCode<Code>;
  for (int64_t i = 0; i < count; ++i) {
    best = codes[i * step] > best ? codes[i * step] : best;
  }
  return best;
}

template <class Code>
void raise_to(const Code* __restrict codes, int64_t count, Code* __restrict best) {
  for (int64_t i = 0; i < count; ++i) {
    best[i] = codes[i] > best[i] ? codes[i] : best[i];
  }
}

// One row of a window: `count` pixels from the one numbered `first` on, `step` apart.
struct Line {
  int64_t first;
  int64_t count;
  int64_t step;
};

// Raises `best`, a pixel's channels, to the line's maxima. `where` may be null.
template <class Code>
void scan_line(const Code* image, int64_t depth, Line line, Code* best,
               int64_t* where) {
  constexpr int64_t kLeastVector = 16;
  const Code* const codes = image + line.first * depth;
  const int64_t step = line.count > 1 ? line.step * depth : 1;
  if (depth >= kLeastVector && !where) {
    for (int64_t tap = 0; tap < line.count; ++tap) {
      raise_to(codes + tap * step, depth, best);
    }
    return;
  }
  for (int64_t channel = 0; channel < depth; ++channel) {
    const Code found = step == 1 ? greatest(codes + channel, line.count, 1)
                                 : greatest(codes + channel, line.count, step);
    if (where && found > best[channel]) {
      int64_t tap = 0;
      while (tap + 1 < line.count && codes[channel + tap * step] != found) {
        ++tap;
      }
      where[channel] = line.first + tap * line.step;
    }
    best[channel] = std::max(best[channel], found);
  }
}

template <class Code>
void scan_window(const Code* image, const Pooling& pooling, Taps down, Taps across,
                 Code* best, int64_t* where) {
  // A piece of a row stays in the cache while its channels take turns.
  constexpr int64_t kPieceBytes = 16 << 10;
  const auto& [shape, rows, columns] = pooling;
  const int64_t piece = kPieceBytes / sizeof(Code) / shape.depth + 1;
  std::fill_n(best, shape.depth, kLowestCode<Code>);
  if (where) {
    std::fill_n(where, shape.depth, down.first * shape.width + across.first);
  }
  for (int64_t row = 0; row < down.count; ++row) {
    const int64_t first =
        (down.first + row * rows.dilation) * shape.width + across.first;
    for (int64_t tap = 0; tap < across.count; tap += piece) {
      const Line line{first + tap * columns.dilation,
                      std::min(piece, across.count - tap), columns.dilation};
      scan_line(image, shape.depth, line, best, where);
    }
  }
}

}  // namespace

bool suits_scanning(const Pooling& pooling) {
  constexpr int64_t kMostTableTaps = 1 << 16;  // a megabyte for each thread
  constexpr int64_t kLongLine = 128;
  const auto& [shape, rows, columns] = pooling;
  const int64_t across = most_taps(columns, shape.width);
  // Sweeps would first deal such rows into as many phases, a code at a time.
  const bool has_long_lines = shape.depth == 1 && columns.dilation == 1 &&
                              std::min(across, columns.stride) >= kLongLine;
  return has_long_lines || across * most_taps(rows, shape.height) > kMostTableTaps;
}

template <class Code>
void scan_windows(const Code* input, const Pooling& pooling, Code* out,
                  int64_t* indices, const Threads& threads) {
  const ImageShape& shape = pooling.input;
  const int64_t width = pooling.columns.outputs, height = pooling.rows.outputs;
  const auto scan_span = [&](int64_t first, int64_t end) {
    for (int64_t pixel = first; pixel < end; ++pixel) {
      const int64_t image = pixel / width / height, place = pixel * shape.depth;
      scan_window(input + image * shape.height * shape.width * shape.depth, pooling,
                  pooling.rows.taps(pixel / width % height, shape.height),
                  pooling.columns.taps(pixel % width, shape.width), out + place,
                  indices ? indices + place : nullptr);
    }
  };
  const int64_t taps =
      most_taps(pooling.rows, shape.height) * most_taps(pooling.columns, shape.width);
  threads.for_each_span(shape.count * height * width, taps * shape.depth, scan_span);
}

template void scan_windows(const uint8_t*, const Pooling&, uint8_t*, int64_t*,
                           const Threads&);
template void scan_windows(const int8_t*, const Pooling&, int8_t*, int64_t*,
                           const Threads&);
template void scan_windows(const int32_t*, const Pooling&, int32_t*, int64_t*,
                           const Threads&);

}  // namespace qops::kernels
