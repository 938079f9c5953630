// Definitions, and the kernels that are the same for every operator. They are boxed,
// which adds nothing to the time that an operator takes to compile.
#include <ATen/core/LegacyTypeDispatch.h>

#include <list>

#include "opsmith/registration.h"
#include "opsmith/stack.h"

namespace opsmith {
namespace {

void bump_and_continue(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                       torch::jit::Stack* stack) {
  // First, so that a write to an inference tensor is refused before it happens.
  for (const at::Tensor& tensor : written_tensors(op.schema(), *stack)) {
    tensor.unsafeGetTensorImpl()->bump_version();
  }
  const at::AutoDispatchBelowADInplaceOrView below;
  op.redispatchBoxed(keys & c10::after_ADInplaceOrView_keyset, stack);
}

void select_and_continue(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                         torch::jit::Stack* stack) {
  const auto& arguments = op.schema().arguments();
  const auto values = stack->end() - arguments.size();
  // For fake tensors, torch itself asks for the meta device only if no argument is a
  // tensor.
  const bool is_fake = c10::impl::tls_is_dispatch_key_included(c10::DispatchKey::Meta);
  at::TensorOptions options;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& name = arguments[i].name();
    if (is_fake && name == "device" && (values[i].isNone() || values[i].isDevice())) {
      values[i] = at::Device(at::kMeta);
    }
    if (name == "dtype" && values[i].isInt()) {
      options = options.dtype(values[i].toScalarType());
    } else if (name == "layout" && values[i].isInt()) {
      options = options.layout(values[i].toLayout());
    } else if (name == "device" && values[i].isDevice()) {
      options = options.device(values[i].toDevice());
    }
  }
  const c10::DispatchKeySet later(c10::DispatchKeySet::FULL_AFTER,
                                  c10::DispatchKey::BackendSelect);
  op.redispatchBoxed((keys & later).add(options.computeDispatchKey()), stack);
}

bool has_quantized_input(const c10::FunctionSchema& schema,
                         const torch::jit::Stack& stack) {
  const auto values = torch::jit::last(stack, schema.arguments().size());
  bool found = false;
  for (size_t i = 0; i < values.size(); ++i) {
    if (!schema.arguments()[i].is_out()) {
      for_each_tensor(values[i],
                      [&](const at::Tensor& t) { found |= t.is_quantized(); });
    }
  }
  return found;
}

class Refusal final : public c10::OperatorKernel {
 public:
  Refusal(c10::DispatchKey key, QuantizedOut out, const char* help)
      : key_(key), out_(out), help_(help) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet,
                  torch::jit::Stack* stack) const {
    const c10::DispatchKey dense = c10::toRuntimePerBackendFunctionalityKey(
        c10::DispatchKey::Dense, c10::toBackendComponent(key_));
    const bool passes = out_ == QuantizedOut::kFollowsInputs && dense != key_ &&
                        !has_quantized_input(op.schema(), *stack);
    TORCH_CHECK_NOT_IMPLEMENTED(passes, toString(op.operator_name()),
                                " has no kernel for ", key_, " tensors. ", help_);
    op.redispatchBoxed(c10::DispatchKeySet(dense), stack);
  }

 private:
  c10::DispatchKey key_;
  QuantizedOut out_;
  const char* help_;
};

}  // namespace

void define(torch::Library& library, const char* schema,
            std::initializer_list<std::optional<at::Tag>> tags) {
  std::vector<at::Tag> known;
  for (const auto& tag : tags) {
    if (tag) {
      known.push_back(*tag);
    }
  }
  library.def(schema, std::as_const(known));
}

void keep_registered(torch::Library& library) {
  static auto* const kept = new std::list<torch::Library>;
  kept->push_back(std::move(library));
}

void bump_versions(torch::Library& library, const char* name) {
  library.impl(name, c10::DispatchKey::ADInplaceOrView,
               torch::CppFunction::makeFromBoxedFunction<&bump_and_continue>());
}

void select_backend(torch::Library& library, const char* name) {
  library.impl(name, c10::DispatchKey::BackendSelect,
               torch::CppFunction::makeFromBoxedFunction<&select_and_continue>());
}

void refuse(torch::Library& library, const char* name,
            std::initializer_list<c10::DispatchKey> keys, const char* help,
            QuantizedOut out) {
  for (const c10::DispatchKey key : keys) {
    library.impl(name, key,
                 torch::CppFunction::makeFromBoxedFunctor(
                     std::make_unique<Refusal>(key, out, help)));
  }
}

}  // namespace opsmith
