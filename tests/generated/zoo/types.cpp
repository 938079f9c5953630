#include <ATen/TensorOperators.h>
#include <c10/core/Stream.h>

#include "zoo/native/give.h"
#include "zoo/native/show.h"
#include "zoo/ops/show.h"

void zoo::Counter::define() {
  torch::class_<Counter>("zoo", "Counter").def(torch::init<int64_t>());
}

namespace zoo::native {
namespace {

template <class... Values>
std::string words(const Values&... values) {
  std::string text = (c10::str(values, " ") + ...);
  text.pop_back();
  return text;
}

template <class Optional>
std::string maybe(const Optional& value) {
  return value.has_value() ? c10::str(*value) : "None";
}

}  // namespace

std::string show(bool x) { return words("bool", x); }
std::string show(int64_t x) { return words("int", x); }
std::string show(double x) { return words("float", x); }
std::string show(c10::complex<double> x) { return words("complex", x); }
std::string show(std::string_view x) { return words("str", x); }
std::string show(const at::Tensor& x) { return words("tensor", x.sym_sizes()); }
std::string show(at::ScalarType x) { return words("dtype", x); }
std::string show(at::Layout x) { return words("layout", x); }
std::string show(at::MemoryFormat x) { return words("memory_format", x); }
std::string show(at::Device x) { return words("device", x); }
std::string show(std::optional<at::Generator> x) {
  return words("generator", x->current_seed());
}
std::string show(at::Storage x) { return words("storage", x.nbytes()); }
std::string show(at::Stream x) { return words("stream", x.device()); }
std::string show(at::IntArrayRef x) { return words("ints", x); }
std::string show(at::ArrayRef<double> x) { return words("floats", x); }
std::string show(at::TensorList x) { return words("tensors", x.size()); }
std::string show(at::QScheme x) { return words("qscheme", toString(x)); }

std::string show(const c10::List<std::optional<at::Tensor>>& x) {
  return words("optional_tensors", x.get(0).has_value(), x.get(1).has_value());
}

std::string show(const std::vector<std::vector<std::string>>& x) {
  return words("nested", x.size(), x.back().back());
}

std::string show(c10::SymInt n, double x, c10::SymBool flag, c10::SymIntArrayRef pair) {
  return words(n, x, flag, pair);
}

std::string show(const at::Scalar& one, at::ArrayRef<at::Scalar> many) {
  return words(one.type(), many[0].type(), many[1].type());
}

std::string show(std::array<bool, 2> fixed, const c10::List<bool>& any) {
  return words(fixed[0], fixed[1], any.size());
}

std::string show(const std::optional<std::tuple<int64_t, std::string>>& pair,
                 int64_t index) {
  return pair ? words(std::get<0>(*pair), std::get<1>(*pair), index) : "None";
}

std::string show(const std::optional<at::Tensor>& tensor, std::optional<int64_t> n,
                 at::OptionalIntArrayRef ints, at::OptionalSymIntArrayRef sizes,
                 std::optional<at::ArrayRef<double>> floats,
                 std::optional<at::TensorList> tensors,
                 std::optional<std::string_view> text,
                 const std::optional<at::Scalar>& scalar) {
  return words(tensor.has_value(), maybe(n), maybe(ints), maybe(sizes), maybe(floats),
               tensors.has_value(), maybe(text), scalar.has_value());
}

std::string show(bool, int64_t n, double x, double whole, bool flag,
                 std::string_view text, at::IntArrayRef pair, at::IntArrayRef none,
                 at::ArrayRef<double> floats, at::ScalarType dtype,
                 at::MemoryFormat format, at::Layout layout, at::Device device,
                 const at::Scalar& scalar, int64_t reduction,
                 std::optional<int64_t> big) {
  return words(n, x, whole, flag, text, pair, none, floats, dtype, format, layout,
               device, scalar.toDouble(), reduction, maybe(big));
}

std::string show(double lambda, int64_t from, int64_t new_, int64_t call, int64_t op) {
  return words(lambda, from, new_, call, op);
}

std::string show(const c10::intrusive_ptr<Counter>& x) {
  return words("counter", x->count);
}

std::string show(const c10::Dict<std::string, int64_t>& x) {
  return words("dict", x.size(), x.at("b"));
}

std::string show(const std::optional<c10::Dict<int64_t, std::vector<double>>>& x) {
  return words("dict_of_lists", x->at(1).back());
}

c10::Dict<std::string, at::Tensor> give_dict(
    const c10::Dict<std::string, at::Tensor>& x) {
  c10::Dict<std::string, at::Tensor> doubled;
  for (const auto& item : x) {
    doubled.insert(item.key(), item.value() * 2);
  }
  return doubled;
}

void give_nothing(bool) {}

std::tuple<int64_t, double, bool, std::string, c10::SymInt> give_plain(bool) {
  return {1, 2.5, true, "four", 5};
}

std::tuple<std::vector<at::Tensor>, std::vector<int64_t>, std::optional<at::Tensor>,
           std::optional<at::Tensor>>
give_lists(const at::Tensor& x) {
  return {{x + 1, x + 2}, {3, 4}, x + 5, std::nullopt};
}

std::tuple<at::ScalarType, at::Layout, at::MemoryFormat, at::QScheme, at::Device,
           at::Scalar>
give_enums(bool) {
  return {at::kBFloat16,         at::kSparse, at::MemoryFormat::ChannelsLast,
          at::kPerChannelAffine, at::kMeta,   2.5};
}

c10::intrusive_ptr<Counter> give_counter(int64_t start) {
  return c10::make_intrusive<Counter>(start);
}

std::string give_cpp_defaults(bool) { return ops::show_defaults(true); }

}  // namespace zoo::native
