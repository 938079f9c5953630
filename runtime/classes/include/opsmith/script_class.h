// Registers the TorchBind class of a `class` entry. For generated code.
#pragma once

#include <torch/custom_class.h>

#include "opsmith/library.h"

namespace opsmith {

template <class Class, class T>
struct Field {
  Field(const T Class::* member, const char* name) : member(member), name(name) {}
  Field(const T Class::* member, const char* name, T value)
      : member(member), name(name), default_value(std::in_place, std::move(value)) {}

  const T Class::* member;
  const char* name;
  std::optional<T> default_value;

  torch::arg argument() const {
    torch::arg described(name);
    if (default_value) {
      described = c10::IValue(*default_value);
    }
    return described;
  }
};

// Lists become tuples, since an empty list in a state would have no type.
template <class T>
c10::IValue to_state(const T& value) {
  if constexpr (requires { value.has_value(); }) {
    return value ? to_state(*value) : c10::IValue();
  } else if constexpr (requires(T field) { field.emplace_back(); }) {
    return c10::ivalue::Tuple::create(
        std::vector<c10::IValue>(value.begin(), value.end()));
  } else {
    return value;
  }
}

template <class T>
T from_state(const c10::IValue& value, const std::string& what) {
  const auto expect = [&](bool fits, const char* type) {
    TORCH_CHECK(fits, what, " must be ", type, ", but is ", value.tagKind());
  };
  if constexpr (requires(T field) { field.has_value(); }) {
    return value.isNone() ? std::nullopt
                          : T(from_state<typename T::value_type>(value, what));
  } else if constexpr (requires(T field) { field.emplace_back(); }) {
    expect(value.isTuple(), "a tuple");
    T items;
    for (const c10::IValue& item : value.toTupleRef().elements()) {
      items.push_back(from_state<typename T::value_type>(item, what + "'s item"));
    }
    return items;
  } else if constexpr (std::is_same_v<T, Tensor>) {
    expect(value.isTensor(), "a tensor");
    // `deepcopy` hands over the original's state as it is.
    return value.toTensor().detach().clone().set_requires_grad(
        value.toTensor().requires_grad());
  } else {
    const c10::IValue example = T();
    expect(value.tagKind() == example.tagKind(), example.tagKind().c_str());
    return value.to<T>();
  }
}

// The state is the tuple of the fields. One from before a field was added is shorter.
template <class Class, class... T>
void define_fields(const char* name_space, const char* name,
                   const Field<Class, T>&... fields) {
  static const auto get_state =
      [=](const c10::intrusive_ptr<Class>& self) -> c10::IValue {
    return c10::ivalue::Tuple::create(
        std::vector<c10::IValue>{to_state((*self).*fields.member)...});
  };
  static const auto set_state = [=,
                                 who = str(name_space, "::", name)](c10::IValue state) {
    TORCH_CHECK(state.isTuple(), who, ": a state must be a tuple, but is ",
                state.tagKind());
    const auto& values = state.toTupleRef().elements();
    TORCH_CHECK(values.size() <= sizeof...(T), who, ": the state has ", values.size(),
                " fields, and this version knows ", sizeof...(T));
    size_t next = 0;
    [[maybe_unused]] const auto read =
        [&]<class Value>(const Field<Class, Value>& field) {
          const std::string what = str(who, ": the state's ", field.name);
          TORCH_CHECK(next < values.size() || field.default_value, what, " is missing");
          return next < values.size() ? from_state<Value>(values[next++], what)
                                      : *field.default_value;
        };
    return std::apply(
        [](const T&... given) { return c10::make_intrusive<Class>(given...); },
        std::tuple<T...>{read(fields)...});
  };
  torch::class_<Class> bound(name_space, name);
  bound.def(torch::init<T...>(), "", {fields.argument()...});
  // torch takes only lambdas that capture nothing.
  bound.def_pickle(
      [](const c10::intrusive_ptr<Class>& self) { return get_state(self); },
      [](c10::IValue state) { return set_state(state); });
  (bound.def_property(fields.name,
                      [member = fields.member](const c10::intrusive_ptr<Class>& self) {
                        return (*self).*member;
                      }),
   ...);
}

}  // namespace opsmith
