// Calls one of the library's operators through the dispatcher.
#pragma once

#include <algorithm>

#include "opsmith/function.h"

namespace opsmith {

// By its name in the YAML, such as "mylib::scale.out". Raises if the build lacks it.
OPSMITH_HIDDEN const Form& find_form(std::string_view name);

class Request {
 public:
  explicit Request(const Form& form);
  ~Request();

  template <class T>
  void add(const T& argument) {
    Writer<T>::write(stack_, argument);
  }

  void send();

  template <class T>
  T take(std::type_identity<T>) {
    return take_at<T>(0);
  }

  template <class... T>
  std::tuple<T...> take(std::type_identity<std::tuple<T...>>) {
    return [&]<size_t... i>(std::index_sequence<i...>) {
      return std::tuple<T...>(take_at<T>(i)...);
    }(std::index_sequence_for<T...>());
  }

  void take(std::type_identity<void>) {}

 private:
  template <class T>
  T take_at(size_t index) {
    return Reader<T>::read(result(index), arena_);
  }

  const Value& result(size_t index) const;

  const Form& form_;
  Stack stack_;
  Arena arena_;
};

template <size_t size>
struct Literal {
  constexpr Literal(const char (&given)[size]) { std::copy_n(given, size, text); }
  char text[size];
};

template <Literal name, class Result, class... T>
Result call(const T&... arguments) {
  static const Form& form = find_form(name.text);
  Request request(form);
  (request.add(arguments), ...);
  request.send();
  return request.take(std::type_identity<Result>());
}

}  // namespace opsmith
