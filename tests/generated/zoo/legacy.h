#pragma once

#include <ATen/core/List.h>
#include <ATen/core/Tensor.h>

std::tuple<std::string, int64_t, c10::List<at::Tensor>> describe(
    std::vector<at::Tensor> many, at::ArrayRef<std::optional<at::Tensor>> some,
    c10::SymInt n, std::optional<at::IntArrayRef> dims, std::array<bool, 2> flags,
    const std::optional<std::string>& text, c10::List<double> reals);

namespace legacy {

at::Tensor& fill(at::Tensor& self, std::optional<at::Tensor>& source,
                 std::vector<int64_t> sizes, const std::string& mode);

template <class T>
void scale(at::Tensor self, double by, at::Tensor& out) {
  out.copy_(self.mul(static_cast<T>(by)));
}

}  // namespace legacy
