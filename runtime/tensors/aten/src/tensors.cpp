#include "opsmith/tensors.h"

#include <ATen/EmptyTensor.h>
#include <ATen/MemoryOverlap.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_strided.h>

namespace opsmith {
namespace {

at::IntArrayRef concrete(c10::SymIntArrayRef sizes) {
  return C10_AS_INTARRAYREF_SLOW(sizes);
}

}  // namespace

std::string dtype_name(at::ScalarType dtype) {
  return c10::str("torch.", c10::getDtypeNames(dtype).first);
}

Tensor allocate(const char*, const TensorSpec& spec, ScalarType dtype) {
  // Without the dispatcher, which would add a tenth to a small call.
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

Tensor copy_of(const Tensor& tensor) { return tensor.clone(); }

void copy(const Tensor& destination, const Tensor& value) { destination.copy_(value); }

void resize(const char* op, const char* name, const Tensor& tensor,
            const Tensor& value) {
  // `resize_` would change the shape before it failed, to one that exceeds the memory.
  if (has_memory(tensor) && !tensor.storage().resizable()) {
    TORCH_CHECK(tensor.storage_offset() * tensor.itemsize() + value.nbytes() <=
                    tensor.storage().nbytes(),
                op, ": the result has the shape ", value.sizes(), ", but ", name,
                " has the shape ", tensor.sizes(), " and its memory cannot grow");
  }
  if (tensor.sym_numel() != 0) {
    TORCH_WARN(op, ": ", name, " was resized from ", tensor.sym_sizes(), " to ",
               value.sym_sizes(), ". Pass the right shape, or no elements");
  }
  tensor.resize__symint(value.sym_sizes());
  if (value.is_non_overlapping_and_dense() && !tensor.is_quantized()) {
    tensor.as_strided__symint(value.sym_sizes(), value.sym_strides());
  }
}

TensorSpec spec_of(const Tensor& tensor) {
  return new_empty(tensor, tensor.sym_sizes());
}

std::string sizes_text(const TensorSpec& spec) {
  return str(c10::SymIntArrayRef(spec.sizes));
}

bool has_sizes(const Tensor& tensor, const TensorSpec& spec) {
  return c10::sym_equals(tensor.sym_sizes(), spec.sizes).guard_bool(__FILE__, __LINE__);
}

bool has_layout(const Tensor& tensor, const TensorSpec& spec) {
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

bool is_meta(const Tensor& tensor) { return tensor.is_meta(); }
bool is_same(const Tensor& a, const Tensor& b) { return a.is_same(b); }

bool has_memory(const Tensor& tensor) {
  return !tensor.is_meta() && tensor.has_storage() &&
         !tensor.unsafeGetTensorImpl()->has_symbolic_sizes_strides();
}

Region region_of(const Tensor& tensor) {
  return {tensor.const_data_ptr(), static_cast<int64_t>(tensor.itemsize()),
          tensor.sizes(), tensor.strides()};
}

bool overlaps_itself(const Tensor& tensor) {
  const at::MemOverlap known = at::has_internal_overlap(tensor);
  return known == at::MemOverlap::TooHard
             ? has_memory(tensor) && elements_collide(region_of(tensor))
             : known == at::MemOverlap::Yes;
}

bool is_quantized(ScalarType dtype) { return c10::isQIntType(dtype); }

bool shares_codes(const Tensor& tensor) {
  if (!tensor.is_quantized() || !has_memory(tensor)) {
    return false;
  }
  // Once Python has seen the storage, its object holds a reference for good.
  const c10::Storage& storage = tensor.storage();
  const bool has_object = storage.unsafeGetStorageImpl()->pyobj_slot()->load_pyobj();
  return storage.use_count() > 1u + has_object;
}

bool have_same_quantizer(const Tensor& a, const Tensor& b) {
  return b.quantizer()->equalTo(a.quantizer());
}

}  // namespace opsmith
