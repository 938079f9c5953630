// What a `meta:` rule can ask of a tensor.
#pragma once

#include <c10/core/DefaultDtype.h>

#include "opsmith/rule_sequences.h"

namespace opsmith::rule {

inline List<Int> shape(const at::Tensor& t) { return List<Int>(t.sym_sizes()); }
inline List<Int> strides(const at::Tensor& t) { return List<Int>(t.sym_strides()); }
inline Int dim(const at::Tensor& t) { return Int(t.dim()); }
inline Int numel(const at::Tensor& t) { return t.sym_numel(); }
inline at::ScalarType dtype(const at::Tensor& t) { return t.scalar_type(); }
inline at::Device device(const at::Tensor& t) { return t.device(); }

inline Bool is_contiguous(const at::Tensor& t, at::MemoryFormat memory_format) {
  return t.sym_is_contiguous(memory_format);
}

inline at::MemoryFormat suggest_memory_format(const at::Tensor& t) {
  return t.suggest_memory_format();
}

inline Bool is_floating_point(at::ScalarType dtype) {
  return Bool(c10::isFloatingType(dtype));
}

inline Int itemsize(at::ScalarType dtype) {
  return Int(static_cast<int64_t>(c10::elementSize(dtype)));
}

inline at::ScalarType default_dtype() { return c10::get_default_dtype_as_scalartype(); }
// No where sizes that depend on data leave it open: asking for a guard would fail.
bool is_surely_dense(const at::Tensor& tensor);

// Whether its strides say nothing that the contiguous format would not.
inline bool has_usual_strides(const at::Tensor& t) {
  // From 4 dimensions on, those of a size of 1 can say that it is channels-last.
  return !t.is_meta() && t.is_contiguous() && t.dim() < 4;
}

inline at::Device cpu() { return at::kCPU; }

// A size that depends on the data. Only Python can make one for a fake tensor, so the
// bindings set this hook. On real tensors the size is not known yet, and reads as
// `min`.
using SizeMaker = Int (*)(const at::Tensor& fake, int64_t min, int64_t max);
extern SizeMaker make_dynamic_size;
Int new_dynamic_size(const at::Tensor& tensor, const Int& min, const Int& max);

}  // namespace opsmith::rule
