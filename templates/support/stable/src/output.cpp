#include "opsmith/output.h"

#include <torch/csrc/stable/ops.h>

#include <algorithm>

#include "opsmith/boxed.h"
#include "opsmith/layout.h"
#include "opsmith/rule.h"
#include "overlap.h"

namespace opsmith {
namespace {

using Sizes = std::vector<int64_t>;

Sizes strides_of(const TensorSpec& spec) {
  return spec.strides ? *spec.strides : dense_strides(spec.sizes, spec.memory_format);
}

Tensor allocate(const Call& call, const TensorSpec& spec) {
  using torch::stable::detail::from, torch::stable::detail::to;
  AtenTensorHandle handle = nullptr;
  const AOTITorchError error = aoti_torch_empty_strided(
      static_cast<int64_t>(spec.sizes.size()), spec.sizes.data(),
      strides_of(spec).data(), to<int32_t>(from(spec.dtype)),
      to<int32_t>(from(spec.device.type())), spec.device.index(), &handle);
  OPSMITH_CHECK(error == AOTI_TORCH_SUCCESS, call.op(),
                ": cannot allocate an output of shape ", rule::text(spec.sizes), " on ",
                device_name(spec.device));
  return Tensor(handle);
}

bool is_meta(const Tensor& tensor) {
  return tensor.device().type() == DeviceType::Meta;
}

Region region_of(const Tensor& tensor) {
  return {tensor.const_data_ptr(), static_cast<int64_t>(tensor.element_size()),
          tensor.sizes(), tensor.strides()};
}

bool overlaps_itself(const Tensor& tensor) {
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (tensor.size(d) > 1 && tensor.stride(d) == 0) {
      return true;
    }
  }
  return !is_meta(tensor) && elements_collide(region_of(tensor));
}

bool can_write_directly(const Call& call, const TensorSpec& spec,
                        const Destination& destination) {
  const Tensor& tensor = destination.tensor;
  if (is_meta(tensor) || !tensor.sizes().equals(spec.sizes) ||
      !has_strides(tensor, strides_of(spec))) {
    return false;
  }
  const Region written = region_of(tensor);
  return std::ranges::all_of(call.tensors(), [&](const auto& argument) {
    const Region read = region_of(*argument.second);
    return (destination.write == Write::kOut && argument.first == destination.name) ||
           !written.overlaps(read) ||
           (destination.access == Access::kPointwise && written == read);
  });
}

void check_destination(const Call& call, const TensorSpec& spec,
                       const Destination& destination) {
  const auto& [name, tensor, write, access] = destination;
  const Device device = tensor.device();
  OPSMITH_CHECK(tensor.scalar_type() == spec.dtype, call.op(), ": the result is ",
                dtype_name(spec.dtype), ", but ", name, " is ",
                dtype_name(tensor.scalar_type()));
  OPSMITH_CHECK(spec.device.has_index() ? device == spec.device
                                        : device.type() == spec.device.type(),
                call.op(), ": the result is on ", device_name(spec.device), ", but ",
                name, " is on ", device_name(device));
  const bool is_resized = !tensor.sizes().equals(spec.sizes);
  OPSMITH_CHECK(write == Write::kOut || !is_resized, call.op(),
                ": the result has the shape ", rule::text(spec.sizes),
                ", so it cannot be written in place to ", name, " of shape ",
                rule::text(rule::shape(tensor)));
  OPSMITH_CHECK(is_resized || !overlaps_itself(tensor), call.op(),
                ": several elements of ", name,
                " share one memory location; clone it first");
}

void copy_into(const Call& call, const Destination& destination, const Tensor& value) {
  Tensor tensor = destination.tensor;
  if (!tensor.sizes().equals(value.sizes())) {
    if (tensor.numel() != 0) {
      const std::string warning =
          str(call.op(), ": ", destination.name, " was resized from ",
              rule::text(rule::shape(tensor)), " to ", rule::text(rule::shape(value)),
              ". Pass the right shape, or no elements");
      aoti_torch_warn(__func__, __FILE__, __LINE__, warning.c_str());
    }
    // Unlike `resize_`, this takes no SymInt.
    using Resize = Tensor(const Tensor&, const Tensor&, std::optional<MemoryFormat>);
    const auto resize = find<Resize>("aten::resize_as_", "");
    // Where memory cannot grow, it fails after changing the shape. So an alias goes
    // first.
    resize.call(find<Tensor(const Tensor&)>("aten::alias", "").call(tensor), value,
                MemoryFormat::Preserve);
    resize.call(tensor, value, MemoryFormat::Preserve);
  }
  torch::stable::copy_(tensor, value);
}

}  // namespace

Output::Output(const Call& call, const TensorSpec& spec)
    : call_(call), filled_(allocate(call, spec)) {}

Output::Output(const Call& call, const TensorSpec& spec, const Destination& destination)
    : call_(call), filled_(destination.tensor) {
  check_destination(call, spec, destination);
  if (!can_write_directly(call, spec, destination)) {
    filled_ = allocate(call, spec);
    copy_to_.emplace(destination);
  }
}

Tensor Output::finish() {
  if (!copy_to_) {
    return filled_;
  }
  copy_into(call_, *copy_to_, filled_);
  return copy_to_->tensor;
}

void check_distinct(const Call& call, std::initializer_list<std::string_view> names) {
  Call::Tensors earlier;
  for (const auto& [name, tensor] : call.tensors()) {
    if (std::ranges::find(names, name) == names.end() || is_meta(*tensor) ||
        tensor->numel() == 0) {
      continue;
    }
    // Outputs that only interleave are written through copies, which is right.
    for (const auto& [other_name, other] : earlier) {
      OPSMITH_CHECK(!elements_collide(region_of(*tensor), region_of(*other)), call.op(),
                    ": ", other_name, " and ", name, " share their memory");
    }
    earlier.emplace_back(name, tensor);
  }
}

void deliver(const Call& call, const char* name, const Tensor& destination, Write write,
             const Tensor& value) {
  if (value.defined()) {
    check_destination(call, opsmith::new_empty(value, value.sizes()),
                      {name, destination, write});
    copy_into(call, {name, destination, write}, value);
  }
}

void deliver(const Call& call, const char* name,
             const std::vector<Tensor>& destinations, Write write,
             const std::vector<Tensor>& values) {
  OPSMITH_CHECK(destinations.size() == values.size(), call.op(), ": the result has ",
                values.size(), " tensors, but ", name, " has ", destinations.size());
  for (size_t i = 0; i < values.size(); ++i) {
    deliver(call, name, destinations[i], write, values[i]);
  }
}

Tensor copy_of(const Tensor& tensor) { return torch::stable::clone(tensor); }

std::vector<Tensor> copy_of(const std::vector<Tensor>& tensors) {
  return rule::map(tensors, [](const Tensor& tensor) { return copy_of(tensor); });
}

}  // namespace opsmith
