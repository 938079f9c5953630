// Both layouts come down to sweeps: elementwise maxima of contiguous runs. With depth,
// a run is one pixel's channels. Without, it is a row of outputs, over a copy of the
// input that is arranged to make each tap's columns contiguous.
#include "kernels/pool/max_pool.h"

#include <algorithm>
#include <limits>
#include <vector>

#include "kernels/isa.h"
#include "kernels/pool/pool_table.h"
#include "kernels/pool/scan.h"

namespace qops::kernels {
namespace {

// Neighbouring outputs whose windows have as many taps, a stride apart.
struct Stretch {
  int64_t output;
  int64_t count;
  Taps taps;  // of the first
};

std::vector<Stretch> stretches(const PoolAxis& axis, int64_t size, int64_t longest) {
  const int64_t reach = (axis.kernel - 1) * axis.dilation;
  std::vector<Stretch> found;
  for (int64_t output = 0; output < axis.outputs; output += found.back().count) {
    const int64_t start = output * axis.stride - axis.padding;
    const bool is_whole = start >= 0 && reach < size - start;
    const int64_t whole = is_whole ? (size - 1 - start - reach) / axis.stride + 1 : 1;
    found.push_back({output, std::min({whole, longest, axis.outputs - output}),
                     axis.taps(output, size)});
  }
  return found;
}

// The taps of a sweep, in the order that decides ties.
struct Window {
  std::vector<int64_t> offsets;
  std::vector<int64_t> positions;
  int64_t rows = -1;
  int64_t columns = -1;

  // The taps are relative to the first, so they depend only on their number.
  template <class Offset>
  void reshape(const Pooling& pooling, int64_t new_rows, int64_t new_columns,
               const Offset& offset) {
    if (new_rows == rows && new_columns == columns) {
      return;
    }
    rows = new_rows;
    columns = new_columns;
    offsets.clear();
    positions.clear();
    for (int64_t row = 0; row < rows; ++row) {
      for (int64_t column = 0; column < columns; ++column) {
        const int64_t y = row * pooling.rows.dilation;
        const int64_t x = column * pooling.columns.dilation;
        offsets.push_back(offset(y, x));
        positions.push_back(y * pooling.input.width + x);
      }
    }
  }
};

// One thread's work. `pool(image, rows)` of a subclass does one stretch of output rows.
template <class Code>
class Pooler {
 public:
  Pooler(const Code* input, const Pooling& pooling, Code* out, int64_t* indices)
      : kernels_(std::get<PoolKernels<Code>>(OPSMITH_TABLE(active_isa(), kPool))),
        pooling_(pooling),
        input_(input),
        out_(out),
        indices_(indices) {}

 protected:
  static constexpr Code kLowest = std::numeric_limits<Code>::min();

  // `place` is where its results start, in both outputs.
  void run(Sweep<Code> sweep, SweepIndices where, const Window& window, int64_t place) {
    // A window without taps has one that always holds the lowest code.
    static constexpr int64_t kOneTap[] = {0};
    const bool is_empty = window.offsets.empty();
    if (is_empty) {
      lowest_.resize(sweep.length, kLowest);
      sweep.input = lowest_.data();
      sweep.input_step = 0;
    }
    sweep.offsets = is_empty ? kOneTap : window.offsets.data();
    sweep.taps = is_empty ? 1 : std::ssize(window.offsets);
    sweep.out = out_ + place;
    if (!indices_) {
      return kernels_.maximum(sweep);
    }
    where.positions = is_empty ? kOneTap : window.positions.data();
    where.indices = indices_ + place;
    kernels_.maximum_with_indices(sweep, where);
  }

  const PoolKernels<Code>& kernels_;
  const Pooling pooling_;
  const Code* const input_;
  Code* const out_;
  int64_t* const indices_;

 private:
  std::vector<Code> lowest_;
};

// Serves any pooling, and reads the input where it is.
template <class Code>
class PixelPooler : Pooler<Code> {
 public:
  PixelPooler(const Code* input, const Pooling& pooling, Code* out, int64_t* indices)
      : Pooler<Code>(input, pooling, out, indices),
        stretches_(stretches(pooling.columns, pooling.input.width, INT64_MAX)) {}

  void pool(int64_t image, const Stretch& band) {
    const auto& [shape, rows, columns] = this->pooling_;
    const int64_t width = shape.width, depth = shape.depth;
    const auto offset = [=](int64_t y, int64_t x) { return (y * width + x) * depth; };
    for (const Stretch& across : stretches_) {
      window_.reshape(this->pooling_, band.taps.count, across.taps.count, offset);
      for (int64_t row = 0; row < band.count; ++row) {
        const int64_t y = band.taps.first + row * rows.stride, x = across.taps.first;
        const int64_t out_row = image * rows.outputs + band.output + row;
        Sweep<Code> sweep{};
        if (!window_.offsets.empty()) {
          sweep.input = this->input_ + offset(image * shape.height + y, x);
        }
        // Without a stride, neighbouring pixels make one run.
        const bool is_joined = columns.stride == 1 && !this->indices_;
        sweep.length = is_joined ? across.count * depth : depth;
        sweep.runs = is_joined ? 1 : across.count;
        sweep.input_step = sweep.runs > 1 ? columns.stride * depth : 0;
        sweep.out_step = depth;
        this->run(sweep, {nullptr, y * width + x, columns.stride, 0, nullptr}, window_,
                  (out_row * columns.outputs + across.output) * depth);
      }
    }
  }

 private:
  const std::vector<Stretch> stretches_;
  Window window_;
};

// For images of depth 1. Each padded row is dealt into `stride` phases:
//
//   . 0 1 2 3 4 5 .   becomes   | . 1 3 5 | 0 2 4 . |
template <class Code>
class RowPooler : Pooler<Code> {
 public:
  // Otherwise no vector would be filled, the copy would be mostly padding, or each band
  // would copy a great many rows.
  static bool suits(const Pooling& pooling) {
    constexpr int64_t kFewRows = 64, kMostCopied = 1 << 20;
    const auto& [shape, rows, columns] = pooling;
    const int64_t reach = std::min((rows.kernel - 1) * rows.dilation, shape.height);
    const int64_t spanned =
        reach + (rows.outputs > 1 ? std::min(rows.stride, shape.height) : 1);
    return shape.depth == 1 && columns.outputs >= 4 && columns.padding <= shape.width &&
           (spanned <= kFewRows || spanned * shape.width <= kMostCopied);
  }

  RowPooler(const Code* input, const Pooling& pooling, Code* out, int64_t* indices)
      : Pooler<Code>(input, pooling, out, indices) {
    const PoolAxis& columns = pooling.columns;
    const int64_t reach = (columns.kernel - 1) * columns.dilation;
    phase_length_ = columns.outputs + reach / columns.stride;
    // Later phases hold only columns that fall between the windows.
    const int64_t phases = std::min(columns.stride, reach + 1);
    pitch_ = phases * phase_length_;
    for (int64_t phase = 0; phase < phases; ++phase) {
      const PoolAxis slots{phase_length_, 0, columns.padding - phase, columns.stride,
                           1};
      const Taps taken = slots.taps(0, pooling.input.width);
      if (taken.count > 0) {
        phases_.push_back({offset(0, taken.first + columns.padding), taken});
      }
    }
    for (int64_t x = 0; x < columns.outputs && x * columns.stride < columns.padding;
         ++x) {
      left_edge_.push_back(columns.taps(x, pooling.input.width).first);
    }
  }

  void pool(int64_t image, const Stretch& band) {
    const auto& [shape, rows, columns] = this->pooling_;
    Window& window = band.taps.count == rows.kernel ? whole_ : cut_;
    window.reshape(this->pooling_, band.taps.count, columns.kernel,
                   [&](int64_t y, int64_t x) { return offset(y, x); });
    Sweep<Code> sweep{};
    const int64_t row_step = band.count > 1 ? rows.stride : 0;
    if (band.taps.count > 0) {
      deal(this->input_ + (image * shape.height + band.taps.first) * shape.width,
           (band.count - 1) * row_step + (band.taps.count - 1) * rows.dilation + 1);
      sweep.input = dealt_.data();
    }
    sweep.length = sweep.out_step = columns.outputs;
    sweep.runs = band.count;
    sweep.input_step = row_step * pitch_;
    const int64_t top = band.taps.first * shape.width, step = row_step * shape.width;
    const int64_t place = (image * rows.outputs + band.output) * columns.outputs;
    this->run(sweep, {nullptr, top - columns.padding, step, columns.stride, nullptr},
              window, place);
    for (int64_t row = 0; this->indices_ && row < band.count; ++row) {
      mend_left_edge(place + row * columns.outputs, top + row * step);
    }
  }

 private:
  struct Phase {
    int64_t slot;  // of its first column
    Taps columns;
  };

  // Of a column of the padded row.
  int64_t offset(int64_t y, int64_t x) const {
    const int64_t stride = this->pooling_.columns.stride;
    return y * pitch_ + x % stride * phase_length_ + x / stride;
  }

  void deal(const Code* input, int64_t rows) {
    // Nothing else is ever written where the padding is.
    if (std::ssize(dealt_) < rows * pitch_) {
      dealt_.resize(rows * pitch_, this->kLowest);
    }
    for (const auto& [slot, columns] : phases_) {
      this->kernels_.gather({input + columns.first, this->pooling_.columns.stride,
                             columns.count, rows, this->pooling_.input.width, pitch_,
                             dealt_.data() + slot});
    }
  }

  // Padding comes first there, and so wins when it ties with the lowest code.
  void mend_left_edge(int64_t place, int64_t top) {
    for (int64_t x = 0; x < std::ssize(left_edge_); ++x) {
      if (this->out_[place + x] == this->kLowest) {
        this->indices_[place + x] = top + left_edge_[x];
      }
    }
  }

  int64_t phase_length_;
  int64_t pitch_;
  std::vector<Phase> phases_;
  std::vector<int64_t> left_edge_;  // the first column of each window that is cut there
  std::vector<Code> dealt_;
  Window whole_;
  Window cut_;
};

template <class Method, class Code>
void pool_bands(const Code* input, const Pooling& pooling, Code* out, int64_t* indices,
                const Threads& threads) {
  // The input rows of a band should fit the first-level cache.
  constexpr int64_t kBandBytes = 16 << 10;
  const auto& [shape, rows, columns] = pooling;
  const int64_t row_size = shape.width * shape.depth;
  const int64_t fitting = kBandBytes / sizeof(Code) / row_size / rows.stride;
  const std::vector<Stretch> bands =
      stretches(rows, shape.height, std::max<int64_t>(fitting, 4));
  const int64_t count = std::ssize(bands);
  const auto pool_span = [&](int64_t first, int64_t end) {
    Method method(input, pooling, out, indices);
    for (int64_t i = first; i < end; ++i) {
      method.pool(i / count, bands[i % count]);
    }
  };
  threads.for_each_span(shape.count * count, shape.height * row_size / count + 1,
                        pool_span);
}

}  // namespace

template <class Code>
void max_pool(const Code* input, const Pooling& pooling, Code* out, int64_t* indices,
              const Threads& threads) {
  if (pooling.input.count == 0 || pooling.input.depth == 0) {
    return;
  }
  if (suits_scanning(pooling)) {
    scan_windows(input, pooling, out, indices, threads);
  } else if (RowPooler<Code>::suits(pooling)) {
    pool_bands<RowPooler<Code>>(input, pooling, out, indices, threads);
  } else {
    pool_bands<PixelPooler<Code>>(input, pooling, out, indices, threads);
  }
}

template void max_pool(const uint8_t*, const Pooling&, uint8_t*, int64_t*,
                       const Threads&);
template void max_pool(const int8_t*, const Pooling&, int8_t*, int64_t*,
                       const Threads&);
template void max_pool(const int32_t*, const Pooling&, int32_t*, int64_t*,
                       const Threads&);

}  // namespace qops::kernels
