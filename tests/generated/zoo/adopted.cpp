#include <torch/library.h>

#include "legacy.h"
#include "zoo/native/by_hand.h"
#include "zoo/native/old.h"
#include "zoo/native/sometimes.h"
#include "zoo/ops/make.h"

at::Tensor& legacy::fill(at::Tensor& self, std::optional<at::Tensor>& source,
                         std::vector<int64_t> sizes, const std::string& mode) {
  return source ? self.copy_(*source) : self.fill_(sizes.at(mode.size()));
}

std::tuple<std::string, int64_t, c10::List<at::Tensor>> describe(
    std::vector<at::Tensor> many, at::ArrayRef<std::optional<at::Tensor>> some,
    c10::SymInt n, std::optional<at::IntArrayRef> dims, std::array<bool, 2> flags,
    const std::optional<std::string>& text, c10::List<double> reals) {
  const std::string given = c10::str(
      some[0].has_value(), some[1].has_value(), " ", dims.value_or(at::IntArrayRef()),
      " ", flags[0], flags[1], " ", text.value_or("none"), " ", reals.get(0));
  return {given, n.expect_int() + 1, c10::List<at::Tensor>(many)};
}

static at::Tensor negate(at::Tensor self, bool) { return self.neg(); }

TORCH_LIBRARY_IMPL(zoo, CPU, m) { m.impl("old.negate", &negate); }

struct EarlyKernels {
  EarlyKernels() {
    library.impl("by_hand.early", c10::DispatchKey::QuantizedCPU,
                 [](const at::Tensor& self) { return self.dequantize(); });
    library.impl("by_hand.early", c10::DispatchKey::Meta,
                 [](const at::Tensor& self) { return self.new_empty({7}); });
    library.impl("by_hand.early", c10::DispatchKey::Autograd,
                 torch::CppFunction::makeFallthrough());
    library.impl("by_hand.composite", c10::DispatchKey::CompositeExplicitAutograd,
                 [](const at::Tensor& self, bool) { return self.dequantize(); });
  }

  torch::Library library{torch::Library::FRAGMENT, "zoo", std::nullopt, __FILE__,
                         __LINE__};
};

// As though this file were linked first.
[[gnu::init_priority(101)]] static const EarlyKernels early;

namespace zoo::native {

at::Tensor by_hand(const at::Tensor& self) { return self.mul(3); }
at::Tensor by_hand(const at::Tensor& self, bool) { return self.mul(3); }

std::string present(double) { return "float"; }

// With one `TensorOptions`, with a dtype that stands for one, and with neither.
std::string present(const at::Tensor& x) {
  return c10::str(ops::make({1}, x.options()).dtype(), " ",
                  ops::make({1}, at::kChar).dtype(), " ", ops::make({1}).dtype());
}

c10::intrusive_ptr<Table> transposed(const c10::intrusive_ptr<Table>& table) {
  return c10::make_intrusive<Table>(table->rows.t(), table->name + ".T");
}

}  // namespace zoo::native
