#include <ATen/TensorOperators.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/ones.h>
#include <c10/core/impl/FakeGuardImpl.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <set>
#include <thread>

#include "opsmith/elementwise.h"
#include "opsmith/parallel.h"
#include "zoo/native/annex.int.h"
#include "zoo/native/bump.h"
#include "zoo/native/count_threads.h"
#include "zoo/native/device.h"
#include "zoo/native/make.h"
#include "zoo/native/nested.h"
#include "zoo/native/twice.h"
#include "zoo/ops/twice.h"

using FakeIpu = c10::impl::FakeGuardImpl<at::kIPU>;
C10_REGISTER_GUARD_IMPL(IPU, FakeIpu)

int64_t annex::native::int_(int64_t x) { return x + 1; }

at::Tensor elsewhere::native::twice_sparse(const at::Tensor& self, int64_t times) {
  return self.to_dense() * -times;
}

namespace zoo::native {

at::Tensor twice_cpu(const at::Tensor& self, int64_t times) { return self * times; }

at::Tensor twice_meta(const at::Tensor& self, c10::SymInt) {
  return at::empty_like(self);
}

at::Tensor twice_autocast(const at::Tensor& self, c10::SymInt times) {
  const c10::impl::ExcludeDispatchKeyGuard below(c10::DispatchKey::AutocastCPU);
  return ops::twice(self.to(at::kBFloat16), times);
}

at::Tensor twice_free(const at::Tensor& self, bool) { return self.detach() * 2; }

at::Tensor twice_alike(const at::Tensor& self, const at::Tensor& alike) {
  return self + alike;
}

at::Tensor twice_alike_autocast(const at::Tensor& self, const at::Tensor& alike) {
  const c10::impl::ExcludeDispatchKeyGuard below(c10::DispatchKey::AutocastCPU);
  return ops::twice_alike(self.to(at::kBFloat16), alike.to(at::kBFloat16));
}

at::Tensor twice(const at::Tensor& other, const at::Tensor& self, std::string_view) {
  return 2 * self - other;
}

at::Tensor _twice(const at::Tensor& self) { return self * 2; }

at::Tensor twice_view(const at::Tensor& self, bool) { return self.unsqueeze(0); }

// These write through a pointer, which ATen cannot see, so only the generated code can
// count the change.
at::Tensor bump_(const at::Tensor& self, int64_t by) {
  for (int64_t i = 0; self.is_cpu() && i < self.numel(); ++i) {
    self.mutable_data_ptr<float>()[i] += by;
  }
  return self;
}

void bump_buffers(const at::Tensor& first, at::TensorList many,
                  const std::optional<at::Tensor>& maybe, const at::Tensor&) {
  bump_(first, 1);
  for (const at::Tensor& tensor : many) {
    bump_(tensor, 1);
  }
  if (maybe) {
    bump_(*maybe, 1);
  }
}

at::Tensor bump_count(const at::Tensor& self, const at::Tensor& counter) {
  return self + bump_(counter, 1);
}

void bump_each(const at::Tensor& out, const at::Tensor& each) {
  const auto run = [](const float* from, float* to, int64_t count) {
    std::transform(from, from + count, to, [](float x) { return x + 1; });
  };
  opsmith::for_each_element<float, float>(run, out, each);
}

at::Tensor nested(const std::vector<std::vector<at::Tensor>>& groups) {
  return groups.empty() ? at::ones({})
                        : groups.back().back() + static_cast<int64_t>(groups.size());
}

std::string nested_cpu(std::optional<at::TensorList>,
                       const std::tuple<at::Tensor, int64_t>&) {
  return "CPU";
}

std::string nested_sparse(std::optional<at::TensorList>,
                          const std::tuple<at::Tensor, int64_t>&) {
  return "SparseCPU";
}

at::Tensor make(c10::SymIntArrayRef size, std::optional<at::ScalarType> dtype,
                std::optional<at::Layout> layout, std::optional<at::Device> device,
                std::optional<bool> pin_memory) {
  return at::ones_symint(size, dtype, layout, device, pin_memory);
}

at::Tensor make_forgetfully(at::IntArrayRef size, std::optional<at::ScalarType> dtype,
                            std::optional<at::Layout>, std::optional<at::Device>,
                            std::optional<bool>) {
  return at::empty(size, at::TensorOptions().dtype(dtype));
}

std::string make_like_cpu(const at::Tensor&, std::optional<at::ScalarType>,
                          std::optional<at::Device>) {
  return "CPU";
}

std::string make_like_quantized(const at::Tensor&, std::optional<at::ScalarType>,
                                std::optional<at::Device>) {
  return "QuantizedCPU";
}

std::string make_like_meta(const at::Tensor&, std::optional<at::ScalarType>,
                           std::optional<at::Device>) {
  return "Meta";
}

int64_t count_threads() {
  std::vector<std::thread::id> ids(64);
  opsmith::parallel_for(0, std::ssize(ids), 1, [&](int64_t begin, int64_t end) {
    std::fill(ids.begin() + begin, ids.begin() + end, std::this_thread::get_id());
  });
  return std::ssize(std::set(ids.begin(), ids.end()));
}

at::Tensor device_tensor(int64_t index) {
  return at::detail::make_tensor<c10::TensorImpl>(
      c10::DispatchKeySet(c10::DispatchKey::IPU), caffe2::TypeMeta::Make<float>(),
      at::Device(at::kIPU, static_cast<at::DeviceIndex>(index)));
}

int64_t current_device(const at::Tensor&, const std::optional<at::Tensor>&,
                       at::TensorList) {
  return FakeIpu::getDeviceIndex();
}

}  // namespace zoo::native
