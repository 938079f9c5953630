// What a `meta:` rule can ask of a tensor, and the outputs that it can describe.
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
inline at::Device cpu() { return at::kCPU; }

List<Int> broadcast(const List<Int>& a, const List<Int>& b);

TensorSpec empty(List<Int> sizes, at::ScalarType dtype, at::Device device,
                 at::MemoryFormat memory_format);
TensorSpec empty_strided(List<Int> sizes, List<Int> strides, at::ScalarType dtype,
                         at::Device device);
TensorSpec empty_like(const at::Tensor& like, at::ScalarType dtype, at::Device device,
                      at::MemoryFormat memory_format);

// For tensors of one dtype. The layout follows the first that has the result's rank.
TensorSpec empty_broadcast(const List<at::Tensor>& tensors);

// Outputs that a helper or a variable holds together, as the tuple that a rule returns.
struct Spread {
  TensorSpecs specs;

  template <class... Specs>
  operator std::tuple<Specs...>() const {
    const TensorSpecs all = unpack(specs, Int(sizeof...(Specs)));
    size_t next = 0;
    return {Specs(all[next++])...};
  }
};

inline Spread spread(TensorSpecs specs) { return {std::move(specs)}; }

// A size that depends on the data. Only Python can make one for a fake tensor, so the
// bindings set this hook. On real tensors the size is not known yet, and reads as
// `min`.
using SizeMaker = Int (*)(const at::Tensor& fake, int64_t min, int64_t max);
extern SizeMaker make_dynamic_size;
Int new_dynamic_size(const at::Tensor& tensor, const Int& min, const Int& max);

}  // namespace opsmith::rule
