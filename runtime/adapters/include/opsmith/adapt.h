// Calls a kernel that has a signature of its own. For generated code.
#pragma once

#include <algorithm>
#include <utility>

#include "opsmith/types.h"

namespace opsmith {

template <class T>
concept IsOptional = requires(T value) { value.has_value(); };

template <class T>
concept IsText = std::is_convertible_v<T, std::string_view>;

template <class T>
concept IsList = !IsText<T> && requires(T value) { value.begin(); };

template <class T>
concept IsTuple = !IsList<T> && requires { std::tuple_size<T>::value; };

template <class Symbolic>
auto decided(const Symbolic& value) {
  if constexpr (requires { value.maybe_as_bool(); }) {
    return value.guard_bool(__FILE__, __LINE__);
  } else {
    return value.guard_int(__FILE__, __LINE__);
  }
}

template <class To, class From>
auto convert(const From& value);

template <class To, class From>
auto convert_items(const From& values) {
  using Item = typename To::value_type;
  using Given = typename From::value_type;
  constexpr bool kGrows = requires(To list, Item item) { list.push_back(item); };
  if constexpr (!kGrows && std::is_constructible_v<To, const From&>) {
    return To(values);
  } else if constexpr (requires { std::tuple_size<To>::value; }) {
    To items{};
    OPSMITH_CHECK(values.size() == items.size(), "a list must have ", items.size(),
                  " items, but has ", values.size());
    std::transform(values.begin(), values.end(), items.begin(),
                   opsmith::convert<Item, Given>);
    return items;
  } else {
    // A list that only refers to its items needs something to own them.
    std::conditional_t<kGrows, To, std::vector<Item>> items;
    for (const Given& item : values) {
      items.push_back(opsmith::convert<Item>(item));
    }
    return items;
  }
}

// `value` as a `To`, or as something that owns what a `To` refers to. A conversion that
// could lose part of a number does not compile.
template <class To, class From>
auto convert(const From& value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (IsOptional<To> && IsOptional<From>) {
    using Item = std::remove_cvref_t<decltype(*std::declval<To>())>;
    return value.has_value() ? std::optional(opsmith::convert<Item>(*value))
                             : std::nullopt;
  } else if constexpr (IsList<To> && IsList<From>) {
    return convert_items<To>(value);
  } else if constexpr (IsTuple<To> && IsTuple<From>) {
    static_assert(std::tuple_size_v<To> == std::tuple_size_v<From>,
                  "the kernel and its schema return different numbers of values");
    return [&]<size_t... i>(std::index_sequence<i...>) {
      return To(opsmith::convert<std::tuple_element_t<i, To>>(std::get<i>(value))...);
    }(std::make_index_sequence<std::tuple_size_v<To>>());
  } else if constexpr (requires { requires std::tuple_size<From>::value == 1; }) {
    return opsmith::convert<To>(std::get<0>(value));
  } else if constexpr (std::is_arithmetic_v<To> &&
                       requires { value.is_heap_allocated(); }) {
    return To{decided(value)};
  } else {
    return To{value};
  }
}

template <class Result, class Returned, class... Parameters, class... Values>
Result call_converted(Returned (*kernel)(Parameters...), const Values&... values) {
  static_assert(sizeof...(Parameters) == sizeof...(Values),
                "the kernel and its schema take different numbers of arguments");
  // Copies, which the kernel may take by a reference that is not const.
  return [&](auto... held) -> Result {
    if constexpr (std::is_void_v<Result>) {
      kernel(held...);
    } else {
      return opsmith::convert<Result>(kernel(held...));
    }
  }(opsmith::convert<std::remove_cvref_t<Parameters>>(values)...);
}

template <class Signature, auto kernel>
struct Adapter;

template <class Result, class... Parameters, auto kernel>
struct Adapter<Result(Parameters...), kernel> {
  static Result call(Parameters... values) {
    return opsmith::call_converted<Result>(kernel, values...);
  }
};

// `kernel`, as a function of the signature that its schema gives.
template <class Signature, auto kernel>
constexpr Signature* adapted = Adapter<Signature, kernel>::call;

}  // namespace opsmith
