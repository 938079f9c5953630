#include "old.h"
#include "opsmith/elementwise.h"
#include "steady/native/positive.h"
#include "steady/native/scale.h"
#include "steady/native/show.h"

namespace stable = torch::stable;
using stable::Tensor;

void old_scale(Tensor self, bool, Tensor& out) {
  steady::native::scale_cpu(self, 3, out);
}

namespace steady {

opsmith::TensorSpec meta::scale_by_hand(const Tensor& self, bool) {
  return opsmith::new_empty(self, self.sizes());
}

void native::scale_cpu(const Tensor& self, double factor, const Tensor& out) {
  const auto run = [=](const float* in, float* to, int64_t count) {
    std::transform(in, in + count, to, [=](float x) { return x * factor; });
  };
  opsmith::for_each_element<float, float>(run, out, self);
}

void native::tiles_cpu(const Tensor&, const std::vector<int64_t>& tiles,
                       opsmith::ScalarType, const Tensor& first, const Tensor& second) {
  stable::fill_(first, tiles[0]);
  stable::fill_(second, tiles[1]);
}

Tensor native::positive_cpu(const Tensor& self) {
  const float* const first = self.const_data_ptr<float>();
  const auto is_positive = [](float x) { return x > 0; };
  Tensor out = stable::new_empty(
      self, {std::count_if(first, first + self.numel(), is_positive)});
  std::copy_if(first, first + self.numel(), out.mutable_data_ptr<float>(), is_positive);
  return out;
}

Tensor native::copy_cpu(const Tensor& self, bool) {
  Tensor out = stable::empty_like(self);
  scale_cpu(self, -1, out);
  return out;
}

void native::each_cpu(const Tensor& out, const std::vector<std::vector<Tensor>>& each) {
  scale_cpu(each.at(0).at(0), -1, out);
}

Tensor native::nested_cpu(const std::vector<std::vector<Tensor>>& nested) {
  return copy_cpu(nested.back().back(), true);
}

void native::clear_cpu(const Tensor& self, bool) { stable::fill_(self, 0); }

std::tuple<std::string, std::vector<int64_t>, std::optional<Tensor>,
           opsmith::ScalarType, opsmith::Device, opsmith::Layout, opsmith::MemoryFormat>
native::show(const std::optional<Tensor>& tensor, const std::vector<Tensor>& many,
             const std::vector<std::optional<Tensor>>& some,
             const std::vector<bool>& flags,
             const std::optional<std::vector<int64_t>>& ints,
             const std::vector<double>& reals, const std::string& text,
             const std::optional<std::vector<std::string>>& words,
             std::optional<opsmith::ScalarType> dtype, opsmith::Device device,
             opsmith::Layout layout, opsmith::MemoryFormat format) {
  const std::string shown =
      opsmith::str(many.size(), " ",
                   std::ranges::count_if(some, [](auto& t) { return t.has_value(); }),
                   " ", std::count(flags.begin(), flags.end(), true), " ", reals.at(0),
                   " ", text, " ", words ? words->back() : "none");
  return {shown,  ints.value_or(std::vector<int64_t>()),
          tensor, dtype.value_or(opsmith::ScalarType::Half),
          device, layout,
          format};
}

}  // namespace steady
