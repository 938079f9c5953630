#include "zoo/native/find.h"

namespace zoo::native {

at::Tensor find_cpu(const at::Tensor& self) { return self.nonzero().flatten(); }

std::tuple<std::vector<at::Tensor>, std::optional<at::Tensor>> find_parts(
    const at::Tensor& self, int64_t parts, bool rest) {
  const int64_t length = self.size(0) / parts;
  std::vector<at::Tensor> pieces;
  for (int64_t i = 0; i < parts; ++i) {
    pieces.push_back(self.narrow(0, i * length, length).clone());
  }
  const at::Tensor left = self.slice(0, parts * length).clone();
  return {pieces, rest ? std::optional(left) : std::nullopt};
}

std::tuple<at::Tensor, c10::SymInt> find_count(const at::Tensor& self, bool) {
  return {self.sum(), self.size(0)};
}

}  // namespace zoo::native
