// Everything that a generated registration file needs.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "opsmith/arguments.h"
#include "opsmith/output.h"
#include "opsmith/rule.h"

// The tag, if the torch being built against has it.
#define OPSMITH_TAG(name)                               \
  []<class Tag = at::Tag>() -> std::optional<at::Tag> { \
    if constexpr (requires { Tag::name; }) {            \
      return Tag::name;                                 \
    } else {                                            \
      return std::nullopt;                              \
    }                                                   \
  }()

// Ends the error for a CUDA kernel that is left out. opsmith_add_cuda defines it.
#ifndef OPSMITH_WHY_NO_CUDA
#define OPSMITH_WHY_NO_CUDA ""
#endif

namespace opsmith {

void define(torch::Library& library, const char* schema,
            std::initializer_list<std::optional<at::Tag>> tags = {});

// Results that need a gradient get a backward that fails and names the operator.
void raise_in_backward(torch::Library& library, const char* name);

// Counts each write to a mutable argument, so autograd notices a changed tensor.
void bump_versions(torch::Library& library, const char* name);

// Lets the arguments `dtype`, `layout` and `device` choose the backend.
void select_backend(torch::Library& library, const char* name);

// A quantized `out` alone takes a call to a quantized key. A structured operator can
// hand it on to the kernel that its functional form would have run.
enum class QuantizedOut { kRefused, kFollowsInputs };

// Answers calls at `keys` with `help`, in place of torch's page-long error.
void refuse(torch::Library& library, const char* name,
            std::initializer_list<c10::DispatchKey> keys, const char* help,
            QuantizedOut out = QuantizedOut::kRefused);

// Leaves the operators registered until the process ends. Removing them at exit makes
// torch abort if two overloads differ only in name, as an old name and its new one do.
void keep_registered(torch::Library& library);

// A TorchBind class must be registered before any schema that names it.
template <class Class>
void define_class() {
  [[maybe_unused]] static const bool once = (Class::define(), true);
}

template <class Signature>
c10::TypedOperatorHandle<Signature> find(const char* name, const char* overload) {
  return c10::Dispatcher::singleton()
      .findSchemaOrThrow(name, overload)
      .typed<Signature>();
}

}  // namespace opsmith
