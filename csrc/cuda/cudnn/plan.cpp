#include "cuda/cudnn/plan.h"

#include <algorithm>

namespace qops::cudnn {
namespace {

using opsmith::cuda::CodeType, opsmith::cuda::Output;

// cuDNN counts in `int`. Half of that range leaves its own arithmetic some room.
constexpr int64_t kMostElements = int64_t{1} << 30;

// The next two limits are ours, not cuDNN's. We give it only what cannot trouble a
// kernel with vector loads, or with a block of the grid for each image or channel.
constexpr uintptr_t kAlignment = 16;
constexpr int64_t kMostImagesOrChannels = 65535;

// 9.2.0, as cudnnGetVersion gives it.
constexpr size_t kFirstVersionThatPools = 90200;

bool is_aligned(const void* data) {
  return reinterpret_cast<uintptr_t>(data) % kAlignment == 0;
}

// Whether cuDNN has these windows: no dilation, and no last one from `ceil_mode`.
bool is_plain(const kernels::PoolAxis& axis, int64_t size) {
  if (axis.dilation != 1 || std::max(axis.kernel, axis.stride) > kMostElements) {
    return false;
  }
  const int64_t last_start = size + 2 * axis.padding - axis.kernel;
  return last_start >= 0 && axis.outputs == last_start / axis.stride + 1;
}

// Images of depth 1 are the channels of one NCHW image; deeper ones are NHWC.
Layout layout_of(const kernels::ImageShape& shape) {
  const int count = shape.count, height = shape.height, width = shape.width;
  const int depth = shape.depth, area = height * width;
  if (depth == 1) {
    return {{1, count, height, width}, {count * area, area, width, 1}};
  }
  return {{count, depth, height, width}, {area * depth, 1, width * depth, depth}};
}

}  // namespace

std::optional<PoolPlan> plan_max_pool(CodeType type, const void* input,
                                      const kernels::Pooling& pooling,
                                      const Output& out, size_t cudnn_version) {
  const auto& [shape, rows, columns] = pooling;
  const int64_t elements = shape.count * shape.height * shape.width * shape.depth;
  if (type != CodeType::kInt8 || cudnn_version < kFirstVersionThatPools ||
      out.count == 0 || std::max(elements, out.count) > kMostElements ||
      std::max(shape.count, shape.depth) > kMostImagesOrChannels ||
      !is_plain(rows, shape.height) || !is_plain(columns, shape.width) ||
      !is_aligned(input) || !is_aligned(out.data)) {
    return std::nullopt;
  }
  const auto pair = [](int first, int second) { return std::array{first, second}; };
  return PoolPlan{layout_of(shape),
                  input,
                  layout_of({shape.count, rows.outputs, columns.outputs, shape.depth}),
                  out.data,
                  pair(rows.kernel, columns.kernel),
                  pair(rows.padding, columns.padding),
                  pair(rows.stride, columns.stride)};
}

}  // namespace qops::cudnn
