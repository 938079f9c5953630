// What the runtime does with tensors. Each ABI has these functions.
#pragma once

#include "opsmith/region.h"

namespace opsmith {

// `op` starts each error message.
Tensor allocate(const char* op, const TensorSpec& spec, ScalarType dtype);
Tensor copy_of(const Tensor& tensor);
void copy(const Tensor& destination, const Tensor& value);

// Gives `tensor`, which is the argument `name`, the shape of `value`.
void resize(const char* op, const char* name, const Tensor& tensor,
            const Tensor& value);

TensorSpec spec_of(const Tensor& tensor);
std::string sizes_text(const TensorSpec& spec);
bool has_sizes(const Tensor& tensor, const TensorSpec& spec);
bool has_layout(const Tensor& tensor, const TensorSpec& spec);

bool is_meta(const Tensor& tensor);
bool is_same(const Tensor& a, const Tensor& b);
bool has_memory(const Tensor& tensor);
// Of a tensor that has memory.
Region region_of(const Tensor& tensor);
bool overlaps_itself(const Tensor& tensor);

bool is_quantized(ScalarType dtype);

// Whether it is quantized, and another tensor reads its memory through a quantizer of
// its own: its base, or a view of it.
bool shares_codes(const Tensor& tensor);
bool have_same_quantizer(const Tensor& a, const Tensor& b);

}  // namespace opsmith
