#include "opsmith/output.h"

#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>
#include <ATen/quantized/QTensorImpl.h>
#include <ATen/quantized/Quantizer.h>

#include <cstring>

#include "opsmith/arguments.h"
#include "opsmith/quantization.h"
#include "overlap.h"

namespace opsmith {
namespace {

at::Tensor allocate_plain(const TensorSpec& spec, at::ScalarType dtype) {
  if (spec.device.is_cpu()) {
    const at::IntArrayRef sizes = concrete(spec.sizes);
    return spec.strides
               ? at::detail::empty_strided_cpu(sizes, concrete(*spec.strides), dtype)
               : at::detail::empty_cpu(sizes, dtype, false, spec.memory_format);
  }
  const auto options = at::TensorOptions(spec.device).dtype(dtype);
  return spec.strides ? at::empty_strided_symint(spec.sizes, *spec.strides, options)
                      : at::empty_symint(spec.sizes, options, spec.memory_format);
}

Region region_of(const c10::TensorImpl& tensor) {
  return {tensor.data(), static_cast<int64_t>(tensor.itemsize()), tensor.sizes(),
          tensor.strides()};
}

bool has_memory(const c10::TensorImpl& tensor) {
  return !tensor.is_meta() && tensor.has_storage() &&
         !tensor.has_symbolic_sizes_strides();
}

bool overlap(const c10::TensorImpl& a, const c10::TensorImpl& b) {
  return &a == &b ||
         (has_memory(a) && has_memory(b) && region_of(a).overlaps(region_of(b)));
}

bool overlaps_itself(const at::Tensor& tensor) {
  const at::MemOverlap known = at::has_internal_overlap(tensor);
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  return known == at::MemOverlap::TooHard
             ? has_memory(impl) && elements_collide(region_of(impl))
             : known == at::MemOverlap::Yes;
}

bool has_layout(const at::Tensor& tensor, const TensorSpec& spec) {
  if (!spec.strides) {
    return tensor.is_contiguous(spec.memory_format);
  }
  for (int64_t d = 0; d < tensor.dim(); ++d) {
    if (tensor.size(d) > 1 && (*spec.strides)[d] != tensor.stride(d)) {
      return false;
    }
  }
  return true;
}

bool can_write_directly(const Call& call, const TensorSpec& spec,
                        const Destination& destination) {
  const at::Tensor& tensor = destination.tensor;
  if (tensor.is_meta() || tensor.sizes() != concrete(spec.sizes) ||
      !has_layout(tensor, spec)) {
    return false;
  }
  const c10::TensorImpl& written = *tensor.unsafeGetTensorImpl();
  for (const auto& [name, impl] : call.tensors()) {
    const bool is_itself =
        destination.write == Write::kOut && std::strcmp(name, destination.name) == 0;
    if (!is_itself && overlap(written, *impl) &&
        !(destination.access == Access::kPointwise &&
          region_of(written) == region_of(*impl))) {
      return false;
    }
  }
  return true;
}

bool has_sizes(const at::Tensor& tensor, c10::SymIntArrayRef sizes) {
  return c10::sym_equals(tensor.sym_sizes(), sizes).guard_bool(__FILE__, __LINE__);
}

void check_destination(const Call& call, const char* name, const at::Tensor& tensor,
                       Write write, const TensorSpec& spec) {
  TORCH_CHECK(tensor.scalar_type() == spec.dtype, call.op(), ": the result is ",
              dtype_name(spec.dtype), ", but ", name, " is ",
              dtype_name(tensor.scalar_type()));
  TORCH_CHECK(tensor.device().type() == spec.device.type() &&
                  (!spec.device.has_index() || tensor.device() == spec.device),
              call.op(), ": the result is on ", spec.device, ", but ", name, " is on ",
              tensor.device());
  const bool is_resized = !has_sizes(tensor, spec.sizes);
  TORCH_CHECK(write == Write::kOut || !is_resized, call.op(),
              ": the result has the shape ", c10::SymIntArrayRef(spec.sizes),
              ", so it cannot be written in place to ", name, " of shape ",
              tensor.sym_sizes());
  TORCH_CHECK(is_resized || !overlaps_itself(tensor), call.op(),
              ": several elements of ", name,
              " share one memory location; clone it first");
}

void resize(const Call& call, const char* name, const at::Tensor& destination,
            const at::Tensor& codes, const at::Tensor& value) {
  // `resize_` would change the shape before it failed, to one that exceeds the memory.
  if (has_memory(*codes.unsafeGetTensorImpl()) && !codes.storage().resizable()) {
    TORCH_CHECK(codes.storage_offset() * codes.itemsize() + value.nbytes() <=
                    codes.storage().nbytes(),
                call.op(), ": the result has the shape ", value.sizes(), ", but ", name,
                " has the shape ", codes.sizes(), " and its memory cannot grow");
  }
  if (destination.sym_numel() != 0) {
    TORCH_WARN(call.op(), ": ", name, " was resized from ", destination.sym_sizes(),
               " to ", value.sym_sizes(), ". Pass the right shape, or no elements");
  }
  codes.resize__symint(value.sym_sizes());
  if (value.is_non_overlapping_and_dense()) {
    codes.as_strided__symint(value.sym_sizes(), value.sym_strides());
  }
  if (destination.is_quantized()) {
    destination.unsafeGetTensorImpl()->set_sizes_and_strides(codes.sizes(),
                                                             codes.strides());
  }
}

void take_quantizer(const at::Tensor& destination, const at::Tensor& value) {
  if (destination.is_quantized()) {
    at::get_qtensorimpl(destination)
        ->set_quantizer_(at::get_qtensorimpl(value)->quantizer());
  }
}

void copy_into(const Call& call, const char* name, const at::Tensor& destination,
               const at::Tensor& value) {
  const at::Tensor codes = integer_view(destination);
  if (!has_sizes(destination, value.sym_sizes())) {
    resize(call, name, destination, codes, value);
  }
  codes.copy_(integer_view(value));
  take_quantizer(destination, value);
}

}  // namespace

Output::Output(const Call& call, const TensorSpec& spec,
               const Quantization& quantization)
    : call_(call) {
  prepare(spec, quantization, at::Tensor());
}

Output::Output(const Call& call, const TensorSpec& spec,
               const Quantization& quantization, const Destination& destination)
    : call_(call), destination_(destination) {
  check_destination(call, destination.name, destination.tensor, destination.write,
                    spec);
  needs_copy_ = !can_write_directly(call, spec, destination);
  prepare(spec, quantization, needs_copy_ ? at::Tensor() : destination.tensor);
}

// A quantized result is never the caller's tensor itself, whose quantizer must
// outlive a kernel that fails.
void Output::prepare(const TensorSpec& spec, const Quantization& quantization,
                     const at::Tensor& memory) {
  if (!c10::isQIntType(spec.dtype)) {
    result_ = memory.defined() ? memory : allocate_plain(spec, spec.dtype);
    for_kernel_ = result_;
    return;
  }
  at::Tensor codes = memory.defined() ? integer_view(memory)
                                      : allocate_plain(spec, code_dtype(spec.dtype));
  result_ = quantized_view(
      codes, make_quantizer(call_.op(), quantization, spec.dtype, spec.sizes));
  for_kernel_ =
      std::holds_alternative<SetByKernel>(quantization) ? result_ : std::move(codes);
}

at::Tensor Output::finish() {
  if (!result_.is_meta()) {
    call_.check_quantizer_set(result_);
  }
  if (!destination_) {
    return std::move(result_);
  }
  if (needs_copy_) {
    copy_into(call_, destination_->name, destination_->tensor, result_);
  } else {
    take_quantizer(destination_->tensor, result_);
  }
  return destination_->tensor;
}

at::Tensor allocate(const Call& call, const TensorSpec& spec) {
  return Output(call, spec, SetByKernel{}).finish();
}

std::optional<at::Tensor> allocate(const Call& call,
                                   const std::optional<TensorSpec>& spec) {
  return spec ? std::optional(allocate(call, *spec)) : std::nullopt;
}

std::vector<at::Tensor> allocate(const Call& call, const TensorSpecs& specs) {
  std::vector<at::Tensor> tensors;
  for (const TensorSpec& spec : specs) {
    tensors.push_back(allocate(call, spec));
  }
  return tensors;
}

void check_distinct(const Call& call, std::initializer_list<std::string_view> names) {
  c10::SmallVector<NamedTensor, 4> earlier;
  for (const NamedTensor& out : call.tensors()) {
    if (std::find(names.begin(), names.end(), out.name) == names.end()) {
      continue;
    }
    for (const NamedTensor& other : earlier) {
      // Outputs that only interleave are written through copies, which is right.
      const bool collide =
          out.impl == other.impl ||
          (overlap(*out.impl, *other.impl) &&
           elements_collide(region_of(*out.impl), region_of(*other.impl)));
      TORCH_CHECK(!collide, call.op(), ": ", other.name, " and ", out.name,
                  " share their memory");
    }
    earlier.push_back(out);
  }
}

void deliver(const Call& call, const char* name, const at::Tensor& destination,
             Write write, const at::Tensor& value) {
  // An undefined result is one that the operator was told not to compute.
  if (value.defined()) {
    check_destination(call, name, destination, write,
                      new_empty(value, value.sym_sizes()));
    copy_into(call, name, destination, value);
  }
}

void deliver(const Call& call, const char* name, at::TensorList destinations,
             Write write, at::TensorList values) {
  TORCH_CHECK(destinations.size() == values.size(), call.op(), ": the result has ",
              values.size(), " tensors, but ", name, " has ", destinations.size());
  for (size_t i = 0; i < values.size(); ++i) {
    deliver(call, name, destinations[i], write, values[i]);
  }
}

std::vector<at::Tensor> copy_of(at::TensorList tensors) {
  std::vector<at::Tensor> copies;
  for (const at::Tensor& tensor : tensors) {
    copies.push_back(tensor.clone());
  }
  return copies;
}

}  // namespace opsmith
