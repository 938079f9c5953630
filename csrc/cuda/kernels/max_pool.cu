#include "cuda/kernels/codes.h"
#include "cuda/kernels/images.h"

namespace qops::cuda {
namespace {

using kernels::PoolAxis, kernels::Pooling, kernels::Taps;
using opsmith::cuda::Divisor, opsmith::cuda::Output;

OPSMITH_ELEMENT Taps taps_of(const PoolAxis& axis, int64_t output, int64_t size) {
  // Dividing by a constant 1 costs nothing.
  const PoolAxis undilated{axis.kernel, axis.stride, axis.padding, 1, axis.outputs};
  return axis.dilation == 1 ? undilated.taps(output, size) : axis.taps(output, size);
}

// A thread takes `kSize` channels of one pixel, and `kSize` divides the depth.
template <class Code, int kSize, bool kHasIndices>
struct MaxPool {
  OPSMITH_ELEMENT void operator()(int64_t thread) const {
    const auto& [shape, rows, columns] = pooling;
    const auto [pixel, pack] = packs.divide(thread);
    const auto [line, out_column] = out_width.divide(pixel);
    const auto [image, out_row] = out_height.divide(line);
    const Taps down = taps_of(rows, out_row, shape.height);
    const Taps across = taps_of(columns, out_column, shape.width);
    const Code* const origin =
        input + image * shape.height * shape.width * shape.depth + pack * kSize;

    Pack<Code, kSize> best;
    [[maybe_unused]] Pack<int64_t, kSize> where;
    for (int i = 0; i < kSize; ++i) {
      best.items[i] = kernels::kLowestCode<Code>;
      where.items[i] = down.first * shape.width + across.first;
    }
    for (int64_t r = 0; r < down.count; ++r) {
      int64_t index = (down.first + r * rows.dilation) * shape.width + across.first;
      for (int64_t c = 0; c < across.count; ++c, index += columns.dilation) {
        const auto tap = Pack<Code, kSize>::load(origin + index * shape.depth);
        OPSMITH_UNROLL()
        for (int i = 0; i < kSize; ++i) {
          if (tap.items[i] > best.items[i]) {
            best.items[i] = tap.items[i];
            where.items[i] = index;
          }
        }
      }
    }
    best.store(out + thread * kSize);
    if constexpr (kHasIndices) {
      where.store(indices + thread * kSize);
    }
  }

  const Code* input;
  Pooling pooling;
  Code* out;
  int64_t* indices;
  Divisor packs{pooling.input.depth / kSize};
  Divisor out_width{pooling.columns.outputs};
  Divisor out_height{pooling.rows.outputs};
};

// Uses the first of the sizes that divides the depth.
template <class Code, bool kHasIndices, int kSize, int... kSmaller>
void pool(const void* input, const Pooling& pooling, const Output& out,
          int64_t* indices) {
  if constexpr (sizeof...(kSmaller) > 0) {
    if (pooling.input.depth % kSize != 0) {
      return pool<Code, kHasIndices, kSmaller...>(input, pooling, out, indices);
    }
  }
  launch(out.queue, out.count / kSize,
         MaxPool<Code, kSize, kHasIndices>{static_cast<const Code*>(input), pooling,
                                           static_cast<Code*>(out.data), indices});
}

}  // namespace

void max_pool(opsmith::cuda::CodeType type, const void* input, const Pooling& pooling,
              const Output& out, int64_t* indices) {
  if (out.count == 0) {  // the depth may then be no divisor
    return;
  }
  with_code_type(type, [&]<class Code>(Code) {
    if (indices) {
      pool<Code, true, 4, 1>(input, pooling, out, indices);
    } else {
      pool<Code, false, kLanes<Code>, 4, 1>(input, pooling, out, nullptr);
    }
  });
}

}  // namespace qops::cuda
