// A typed function, called on the dispatcher's boxed values.
//
// Nothing here sees inside a value, since the header that does would double the time
// that a generated file takes to compile. src/types.cpp instantiates Reader and Writer
// for the types that the library has.
#pragma once

#include <memory>
#include <span>
#include <utility>

#include "opsmith/abi.h"

namespace opsmith {

class Form;

using Stack = std::vector<Value>;

// Owns what an argument only refers to, such as the items of an `int[]`.
class Arena {
 public:
  template <class T>
  T& make() {
    auto kept = std::make_unique<Holder<T>>();
    T& value = kept->value;
    kept->next = std::move(first_);
    first_ = std::move(kept);
    return value;
  }

 private:
  struct Link {
    virtual ~Link() = default;
    std::unique_ptr<Link> next;
  };

  template <class T>
  struct Holder : Link {
    Holder() : value() {}

    T value;
  };

  std::unique_ptr<Link> first_;
};

template <class T>
struct Reader {
  using Result = std::conditional_t<std::is_same_v<T, Tensor>, const Tensor&, T>;
  static Result read(const Value& value, Arena& arena);
};

template <class T>
struct Writer {
  static void write(Stack& stack, T value);
};

// What a meta function says about each of an operator's new results.
struct Outputs {
  // `count` is that of a `Tensor[]`. A `Tensor?` has 0 or 1.
  struct Result {
    size_t count;
    bool is_list;
  };

  void add(TensorSpec spec);

  SmallVector<TensorSpec, 1> specs;
  SmallVector<Result, 4> results;
};

// One call of a function, and where its results go.
struct Invocation {
  const Form& form;
  Stack& stack;
  std::span<const Value* const> arguments = {};
  Outputs outputs = {};
  Arena arena = {};
  // What the meta function leaves for a generated kernel, in the arena.
  void* prepared = nullptr;

  template <class T>
  decltype(auto) read(size_t index) {
    return Reader<std::remove_cvref_t<T>>::read(*arguments[index], arena);
  }

  // For functions that take any arguments. The last reads any kind of number.
  const Tensor& tensor(size_t index) const;
  int64_t integer(size_t index) const;
  double real(size_t index) const;

  void give(TensorSpec spec) { outputs.add(std::move(spec)); }

  template <class... T>
  void give(std::tuple<T...> results) {
    std::apply([&](T&... each) { (give_one(std::move(each)), ...); }, results);
  }

  template <class T>
  void give(T result) {
    Writer<T>::write(stack, std::move(result));
  }

 private:
  template <class T>
  void give_one(T result) {
    if constexpr (std::is_same_v<T, TensorSpec>) {
      give(std::move(result));
    } else {
      Writer<T>::write(stack, std::move(result));
    }
  }
};

// A kernel or a meta function.
struct Function {
  using Address = void (*)();

  Function() = default;

  template <class Result, class... Parameters>
  Function(Result (*function)(Parameters...))
      : invoker(invoke<Result, Parameters...>),
        address(reinterpret_cast<Address>(function)) {}

  // One that reads the arguments for itself.
  Function(void (*function)(Invocation&))
      : invoker([](Address own, Invocation& invocation) {
          reinterpret_cast<decltype(function)>(own)(invocation);
        }),
        address(reinterpret_cast<Address>(function)) {}

  explicit operator bool() const { return invoker != nullptr; }
  void operator()(Invocation& invocation) const { invoker(address, invocation); }

  template <class Result, class... Parameters, size_t... i>
  static Result apply(Address address, [[maybe_unused]] Invocation& invocation,
                      std::index_sequence<i...>) {
    return reinterpret_cast<Result (*)(Parameters...)>(address)(
        invocation.read<Parameters>(i)...);
  }

  template <class Result, class... Parameters>
  static void invoke(Address address, Invocation& invocation) {
    constexpr std::index_sequence_for<Parameters...> kIndices;
    if constexpr (std::is_void_v<Result>) {
      apply<void, Parameters...>(address, invocation, kIndices);
    } else {
      invocation.give(apply<Result, Parameters...>(address, invocation, kIndices));
    }
  }

  void (*invoker)(Address, Invocation&) = nullptr;
  Address address = nullptr;
  bool is_rule = false;
  // It knows only concrete sizes, so Python has the fake.
  bool is_formula = false;
  // For a kernel that the build leaves out: the end of the error.
  const char* why_absent = "";
};

inline Function left_out(const char* why = "") {
  Function absent;
  absent.why_absent = why;
  return absent;
}

// Picks one of several functions that share a name.
template <class Signature>
Signature* overload(Signature* function) {
  return function;
}

}  // namespace opsmith
