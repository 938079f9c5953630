// Moves values on and off the stack that the stable ABI passes them in, and calls
// operators through it. For generated code.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "opsmith/types.h"

namespace opsmith {

template <class T, template <class...> class Template>
constexpr bool kIsA = false;

template <template <class...> class Template, class... Arguments>
constexpr bool kIsA<Template<Arguments...>, Template> = true;

// Containers are walked here because torch's own conversions leak each string, and
// cannot take a list of bools.
template <class T>
StableIValue box(const T& value) {
  using torch::stable::detail::from;
  if constexpr (kIsA<T, std::optional>) {
    return from(value ? std::optional(box(*value)) : std::nullopt);
  } else if constexpr (kIsA<T, std::vector>) {
    std::vector<StableIValue> items;
    for (const typename T::value_type& item : value) {
      items.push_back(box(item));
    }
    return from(items);
  } else {
    return from(value);
  }
}

std::string unbox_string(StableIValue boxed);

template <class T>
T unbox(StableIValue boxed) {
  using torch::stable::detail::to;
  if constexpr (kIsA<T, std::optional>) {
    const auto item = to<std::optional<StableIValue>>(boxed);
    return item ? T(unbox<typename T::value_type>(*item)) : std::nullopt;
  } else if constexpr (kIsA<T, std::vector>) {
    T items;
    for (const StableIValue item : to<std::vector<StableIValue>>(boxed)) {
      items.push_back(unbox<typename T::value_type>(item));
    }
    return items;
  } else if constexpr (std::is_same_v<T, std::string>) {
    return unbox_string(boxed);
  } else {
    return to<T>(boxed);
  }
}

template <class... T>
std::tuple<T...> unbox_all([[maybe_unused]] const StableIValue* stack,
                           std::type_identity<std::tuple<T...>>) {
  return [&]<size_t... i>(std::index_sequence<i...>) {
    return std::tuple<T...>(unbox<T>(stack[i])...);
  }(std::index_sequence_for<T...>());
}

// A result as the tuple of what it puts on the stack.
template <class Result>
using Results = std::conditional_t<
    std::is_void_v<Result>, std::tuple<>,
    std::conditional_t<kIsA<Result, std::tuple>, Result, std::tuple<Result>>>;

// The C interface drops an exception's message, so each kernel leaves its own here.
extern thread_local std::string last_error;

template <class Result, class... Parameters>
void call_with_stack(Result (*kernel)(Parameters...), StableIValue* stack) {
  using Arguments = std::tuple<std::remove_cvref_t<Parameters>...>;
  try {
    const Arguments arguments = unbox_all(stack, std::type_identity<Arguments>());
    if constexpr (std::is_void_v<Result>) {
      std::apply(kernel, arguments);
    } else {
      std::apply([&](const auto&... results) { ((*stack++ = box(results)), ...); },
                 Results<Result>(std::apply(kernel, arguments)));
    }
  } catch (const std::exception& error) {
    last_error = error.what();
    throw;
  }
}

using BoxedKernel = void (*)(StableIValue*, uint64_t, uint64_t);

template <auto kernel>
void boxed(StableIValue* stack, uint64_t, uint64_t) {
  call_with_stack(kernel, stack);
}

void call_dispatcher(const char* name, const char* overload, StableIValue* stack);

template <class Signature>
struct Handle;

template <class Result, class... Parameters>
struct Handle<Result(Parameters...)> {
  const char* name;
  const char* overload;

  Result call(Parameters... arguments) const {
    constexpr size_t kResults = std::tuple_size_v<Results<Result>>;
    std::array<StableIValue, std::max(sizeof...(arguments), kResults)> stack{
        box(arguments)...};
    call_dispatcher(name, overload, stack.data());
    if constexpr (kIsA<Result, std::tuple>) {
      return unbox_all(stack.data(), std::type_identity<Result>());
    } else if constexpr (kResults == 1) {
      return unbox<Result>(stack[0]);
    }
  }
};

template <class Signature>
Handle<Signature> find(const char* name, const char* overload) {
  return {name, overload};
}

// Every call is boxed here.
template <class Signature>
constexpr auto find_boxed = find<Signature>;

}  // namespace opsmith
