// Finds the tensors among the arguments of a boxed call.
#pragma once

#include <ATen/core/function_schema.h>
#include <ATen/core/stack.h>

namespace opsmith {

template <class Visit>
void for_each_tensor(const c10::IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) {
      visit(value.toTensor());
    }
  } else if (value.isList() || value.isTuple()) {
    const c10::ArrayRef<c10::IValue> items =
        value.isList() ? value.toListRef() : value.toTupleRef().elements().asArrayRef();
    for (const c10::IValue& item : items) {
      for_each_tensor(item, visit);
    }
  }
}

// `Tensor(a!)[]` marks the items of the list, not the list.
inline bool is_written(const c10::AliasInfo* alias) {
  return alias && (alias->isWrite() || (!alias->containedTypes().empty() &&
                                        is_written(&alias->containedTypes()[0])));
}

inline c10::SmallVector<at::Tensor, 4> written_tensors(
    const c10::FunctionSchema& schema, const torch::jit::Stack& stack) {
  const auto& arguments = schema.arguments();
  const auto values = torch::jit::last(stack, arguments.size());
  c10::SmallVector<at::Tensor, 4> tensors;
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (is_written(arguments[i].alias_info())) {
      for_each_tensor(values[i], [&](const at::Tensor& t) { tensors.push_back(t); });
    }
  }
  return tensors;
}

}  // namespace opsmith
