// Tensors whose last one or two dimensions are a signal or an image, on any device.
#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/pool/window.h"
#include "kernels/reflection.h"
#include "ops/parameters.h"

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

inline at::Tensor codes_to_pool(const at::Tensor& self, at::IntArrayRef kernel_size) {
  const bool is_2d = kernel_size.size() == 2;
  return movable_codes(is_2d ? "qops::max_pool2d" : "qops::max_pool1d", self,
                       1 + is_2d);
}

inline const char* reflection_name(size_t paddings) {
  return paddings == 2 ? "qops::reflection_pad1d" : "qops::reflection_pad2d";
}

inline kernels::Reflection reflection_of(const Images& input, at::IntArrayRef padding,
                                         const at::Tensor& out) {
  const bool is_2d = padding.size() == 4;
  return {.input = input.shape,
          .item_bytes = out.element_size(),
          .top = is_2d ? padding[2] : 0,
          .left = padding[0],
          .out_height = is_2d ? out.size(-2) : 1,
          .out_width = out.size(-1)};
}

}  // namespace qops
