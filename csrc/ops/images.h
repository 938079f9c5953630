// Tensors whose last one or two dimensions are a signal or an image, on any device.
#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/pool/window.h"

namespace qops {

// The layout of a result. Only batches of images have more than one.
inline at::MemoryFormat image_format(const at::Tensor& self) {
  return self.dim() == 4 ? self.suggest_memory_format() : at::MemoryFormat::Contiguous;
}

struct Images {
  // `dimensions` is 1 or 2.
  Images(const at::Tensor& codes, int64_t dimensions)
      : dense(codes.contiguous(image_format(codes))) {
    const int64_t height = dimensions == 2 ? dense.size(-2) : 1, width = dense.size(-1);
    const bool is_deep = image_format(codes) == at::MemoryFormat::ChannelsLast;
    shape = is_deep
                ? kernels::ImageShape{dense.size(0), height, width, dense.size(1)}
                : kernels::ImageShape{dense.numel() / height / width, height, width, 1};
  }

  at::Tensor dense;
  kernels::ImageShape shape;
};

// The lists have an item for each pooled dimension, or `stride` has none.
struct PoolArguments {
  at::IntArrayRef kernel_size;
  at::IntArrayRef stride;
  at::IntArrayRef padding;
  at::IntArrayRef dilation;

  int64_t dimensions() const { return std::ssize(kernel_size); }

  kernels::Pooling pooling(const Images& input, const at::Tensor& out) const {
    const auto axis = [&](int64_t i) {
      return kernels::PoolAxis{kernel_size[i],
                               (stride.empty() ? kernel_size : stride)[i], padding[i],
                               dilation[i], out.size(i - dimensions())};
    };
    constexpr kernels::PoolAxis kOneRow{1, 1, 0, 1, 1};
    return {input.shape, dimensions() == 2 ? axis(0) : kOneRow, axis(dimensions() - 1)};
  }
};

}  // namespace qops
