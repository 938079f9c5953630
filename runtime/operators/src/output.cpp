#include "opsmith/output.h"

#include "opsmith/tensors.h"

namespace opsmith {

Destination::Destination(const char* op, const Parameter& argument,
                         const Tensor& tensor, Write write)
    : op(op),
      name(argument.name.c_str()),
      tensor(&tensor),
      write(write),
      is_shared(shares_codes(tensor)) {}

void Destination::check(const TensorSpec& spec) const {
  const Device device = tensor->device();
  OPSMITH_CHECK(tensor->scalar_type() == spec.dtype, op, ": the result is ",
                dtype_name(spec.dtype), ", but ", name, " is ",
                dtype_name(tensor->scalar_type()));
  OPSMITH_CHECK(spec.device.has_index() ? device == spec.device
                                        : device.type() == spec.device.type(),
                op, ": the result is on ", device_name(spec.device), ", but ", name,
                " is on ", device_name(device));
  const bool is_resized = !has_sizes(*tensor, spec);
  OPSMITH_CHECK(write == Write::kOut || !is_resized, op, ": the result has the shape ",
                sizes_text(spec), ", so it cannot be written in place to ", name,
                " of shape ", sizes_text(spec_of(*tensor)));
  OPSMITH_CHECK(is_resized || !overlaps_itself(*tensor), op, ": several elements of ",
                name, " share one memory location; clone it first");
}

void Destination::check_quantizer(const Tensor& value) const {
  OPSMITH_CHECK(
      !is_shared || value.numel() == 0 || has_unknown_quantizer(*tensor) ||
          have_same_quantizer(*tensor, value),
      op, ": ", name, " shares its memory with another tensor, its base or a view, ",
      "which would go on reading the new codes with the old scale and zero point. ",
      "Give the result the scale and zero point of ", name, ", or write to a clone");
}

void Destination::copy_from(const Tensor& value) const {
  const Tensor codes = integer_view(*tensor);
  if (!has_sizes(codes, spec_of(value))) {
    resize(op, name, codes, value);
  }
  copy(codes, integer_view(value));
  take_quantizer(*tensor, codes, value);
}

void check_distinct(const Destinations& destinations) {
  for (size_t i = 1; i < destinations.size(); ++i) {
    for (size_t earlier = 0; earlier < i; ++earlier) {
      const Tensor &a = *destinations[earlier].tensor, &b = *destinations[i].tensor;
      const bool collide =
          is_same(a, b) || (has_memory(a) && has_memory(b) &&
                            elements_collide(region_of(a), region_of(b)));
      OPSMITH_CHECK(!collide, destinations[i].op, ": ", destinations[earlier].name,
                    " and ", destinations[i].name, " share their memory");
    }
  }
}

void check_quantizer_set(const char* op, const Tensor& result) {
  OPSMITH_CHECK(!has_unknown_quantizer(result), op,
                ": the kernel did not set the quantizer of its ",
                dtype_name(result.scalar_type()),
                " output. Add `quantizer:` to the operator's entry, or call "
                "opsmith::set_per_tensor_quantizer or opsmith::copy_quantizer from "
                "\"opsmith/quantization.h\" in the kernel");
}

// A quantized result is never the caller's tensor itself, whose quantizer must
// outlive a kernel that fails.
Output::Output(const char* op, const TensorSpec& spec, const Quantization& quantization,
               const Destination* destination, bool is_clear_of_inputs)
    : op_(op), destination_(destination) {
  const bool is_set_by_kernel = std::holds_alternative<SetByKernel>(quantization);
  if (destination) {
    destination->check(spec);
    const Tensor& tensor = *destination->tensor;
    needs_copy_ = !is_clear_of_inputs || is_meta(tensor) || !has_sizes(tensor, spec) ||
                  !has_layout(tensor, spec) ||
                  (destination->is_shared && is_set_by_kernel);
  }
  const bool is_direct = destination && !needs_copy_;
  if (!is_quantized(spec.dtype)) {
    result_ = is_direct ? *destination->tensor : allocate(op, spec, spec.dtype);
    return;
  }
  Tensor codes = is_direct ? integer_view(*destination->tensor)
                           : allocate(op, spec, code_dtype(op, spec.dtype));
  result_ = quantized_view(op, codes, spec.dtype, quantization);
  if (!is_set_by_kernel) {
    codes_ = std::move(codes);
    if (destination) {
      destination->check_quantizer(*result_);
    }
  }
}

void Output::check() const {
  if (codes_) {
    return;
  }
  if (!is_meta(*result_)) {
    check_quantizer_set(op_, *result_);
  }
  if (destination_) {
    destination_->check_quantizer(*result_);
  }
}

Tensor Output::deliver() {
  if (!destination_) {
    return *std::move(result_);
  }
  if (needs_copy_) {
    destination_->copy_from(*result_);
  } else {
    take_quantizer(*destination_->tensor, *destination_->tensor, *result_);
  }
  return *destination_->tensor;
}

}  // namespace opsmith
