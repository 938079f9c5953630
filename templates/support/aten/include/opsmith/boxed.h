// Registers and calls operators without fixing their C++ signature. torch allows an
// operator one signature, which handwritten kernels and callers may already have
// chosen. For generated code.
#pragma once

#include "opsmith/registration.h"

namespace opsmith {

class Boxed final : public c10::OperatorKernel {
 public:
  explicit Boxed(c10::KernelFunction kernel) : kernel_(std::move(kernel)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                  torch::jit::Stack* stack) const {
    kernel_.callBoxed(op, keys, stack);
  }

 private:
  c10::KernelFunction kernel_;
};

template <class Signature>
torch::CppFunction boxed(Signature* kernel) {
  return torch::CppFunction::makeFromBoxedFunctor(std::make_unique<Boxed>(
      c10::KernelFunction::makeFromUnboxedRuntimeFunction(kernel)));
}

template <class Signature>
struct BoxedHandle;

template <class Result, class... Parameters>
struct BoxedHandle<Result(Parameters...)> {
  c10::OperatorHandle op;

  Result call(Parameters... arguments) const {
    torch::jit::Stack stack;
    torch::jit::push(stack, arguments...);
    op.callBoxed(stack);
    if constexpr (!std::is_void_v<Result>) {
      return c10::impl::PopResult<Result>::call(stack);
    }
  }
};

template <class Signature>
BoxedHandle<Signature> find_boxed(const char* name, const char* overload) {
  return {c10::Dispatcher::singleton().findSchemaOrThrow(name, overload)};
}

}  // namespace opsmith
