#include <torch/library.h>

#include "legacy.h"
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

namespace zoo::native {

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
