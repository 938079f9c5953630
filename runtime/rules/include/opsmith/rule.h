// What `meta:` rules are written in. Each function has the meaning of the Python that
// it is named after, and leaves symbolic sizes symbolic.
#pragma once

#include "opsmith/function.h"
#include "opsmith/rule/tensors.h"
#include "opsmith/rule/text.h"

namespace opsmith::rule {

// In place of an argument that a rule does not read.
struct Unused {};

// One output, or those of a `Tensor?` or a `Tensor[]`.
struct Returned {
  Returned(const TensorSpec& spec) : first(&spec), count(1) {}
  Returned(std::nullopt_t) {}
  Returned(const std::optional<TensorSpec>& spec)
      : first(spec ? &*spec : nullptr), count(spec.has_value()) {}
  Returned(const List<TensorSpec>& specs)
      : first(specs.size() ? &*specs.begin() : nullptr),
        count(specs.size()),
        is_list(true) {}

  const TensorSpec* first = nullptr;
  size_t count = 0;
  bool is_list = false;
};

// What a rule returns, unless it has only assertions or one plain output.
struct Results {
  Results(std::initializer_list<Returned> returned);
  Outputs outputs;
};

// `count` outputs that a helper or a variable holds together.
Results spread(const List<TensorSpec>& specs, Int count);

// Runs `body(context)`, and starts the message of its failure with `name`. Each ABI
// has its own exceptions.
void run(const char* name, void (*body)(const void* context), const void* context);

template <class Body>
void run(const char* name, const Body& body) {
  run(name, [](const void* own) { (*static_cast<const Body*>(own))(); }, &body);
}

// The name that the errors of a form's rule start with.
const char* rule_name(const Form& form);

template <class Result, class... Parameters>
void invoke(Function::Address address, Invocation& invocation) {
  run(rule_name(invocation.form), [&] {
    if constexpr (std::is_same_v<Result, Results>) {
      invocation.outputs =
          Function::apply<Results, Parameters...>(
              address, invocation, std::index_sequence_for<Parameters...>())
              .outputs;
    } else {
      Function::invoke<Result, Parameters...>(address, invocation);
    }
  });
}

// A rule, as the meta function of a structure or a form.
template <class Result, class... Parameters>
Function as_meta(Result (*rule)(Parameters...)) {
  Function meta;
  meta.invoker = invoke<Result, Parameters...>;
  meta.address = reinterpret_cast<Function::Address>(rule);
  meta.is_rule = true;
  return meta;
}

// A field of a class, as the type that rules have for it.
template <class To, class From>
To from_field(const From& value) {
  if constexpr (requires { value.has_value(); }) {
    return value.has_value() ? To(from_field<typename To::value_type>(*value)) : To();
  } else if constexpr (std::is_same_v<To, Tensor>) {
    return {&value};
  } else if constexpr (requires(To items) { items.slice(0); }) {
    To items;
    for (const auto& item : value) {
      items.append(from_field<typename To::value_type>(item));
    }
    return items;
  } else {
    return value;
  }
}

}  // namespace opsmith::rule
