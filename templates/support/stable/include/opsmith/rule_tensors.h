// What a `meta:` rule can ask of a tensor.
#pragma once

#include "opsmith/layout.h"
#include "opsmith/rule_sequences.h"

namespace opsmith::rule {

inline List<Int> shape(const Tensor& t) { return t.sizes().vec(); }
inline List<Int> strides(const Tensor& t) { return t.strides().vec(); }
inline Int dim(const Tensor& t) { return t.dim(); }
inline Int numel(const Tensor& t) { return t.numel(); }
inline ScalarType dtype(const Tensor& t) { return t.scalar_type(); }
inline Device device(const Tensor& t) { return t.device(); }
inline Device cpu() { return Device(DeviceType::CPU); }
inline bool is_surely_dense(const Tensor& t) { return is_dense(t); }
inline bool has_usual_strides(const Tensor& t) {
  return t.is_contiguous() && t.dim() < 4;
}
inline MemoryFormat suggest_memory_format(const Tensor& t) {
  return nearest_memory_format(t);
}

Bool is_contiguous(const Tensor& t, MemoryFormat memory_format);
Bool is_floating_point(ScalarType dtype);
Int itemsize(ScalarType dtype);
ScalarType default_dtype();

// Before the kernel has run, a size that depends on the data reads as `min`.
inline Int new_dynamic_size(const Tensor&, Int min, Int) { return min; }

}  // namespace opsmith::rule
