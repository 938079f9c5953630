// The outputs that a `meta:` rule can describe.
#pragma once

#include "opsmith/rule_tensors.h"

namespace opsmith::rule {

List<Int> broadcast(const List<Int>& a, const List<Int>& b);

TensorSpec empty(List<Int> sizes, ScalarType dtype, Device device,
                 MemoryFormat memory_format);
TensorSpec empty_strided(List<Int> sizes, List<Int> strides, ScalarType dtype,
                         Device device);
TensorSpec empty_like(const Tensor& like, ScalarType dtype, Device device,
                      MemoryFormat memory_format);

// For tensors of one dtype. The layout follows the first that has the result's rank.
TensorSpec empty_broadcast(const List<Tensor>& tensors);

// Outputs that a helper or a variable holds together, as the tuple that a rule returns.
struct Spread {
  TensorSpecs specs;

  template <class... Specs>
  operator std::tuple<Specs...>() const {
    const TensorSpecs all = unpack(specs, Int(sizeof...(Specs)));
    return [&]<size_t... i>(std::index_sequence<i...>) {
      return std::tuple<Specs...>(all[i]...);
    }(std::index_sequence_for<Specs...>());
  }
};

inline Spread spread(TensorSpecs specs) { return {std::move(specs)}; }

}  // namespace opsmith::rule
