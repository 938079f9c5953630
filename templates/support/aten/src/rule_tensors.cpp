// The parts of rules that may meet symbolic sizes.
#include <ATen/ExpandUtils.h>
#include <c10/core/SymNodeImpl.h>

#include <cmath>

#include "opsmith/rule.h"

namespace opsmith::rule {

void Failure::raise_for(const char* op) const {
  TORCH_CHECK_VALUE(error != Error::ValueError, op, ": ", message);
  TORCH_CHECK_TYPE(error != Error::TypeError, op, ": ", message);
  TORCH_CHECK_INDEX(error != Error::IndexError, op, ": ", message);
  TORCH_CHECK_NOT_IMPLEMENTED(error != Error::NotImplementedError, op, ": ", message);
  C10_THROW_ERROR(Error, c10::str(op, ": ", message));
}

Int floor(const Float& value) {
  return value.is_symbolic() ? Int(value.toSymNodeImpl()->floor())
                             : to_int(std::floor(value.as_float_unchecked()));
}

Int ceil(const Float& value) {
  return value.is_symbolic() ? Int(value.toSymNodeImpl()->ceil())
                             : to_int(std::ceil(value.as_float_unchecked()));
}

bool is_surely_dense(const at::Tensor& tensor) {
  const c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  return impl.has_symbolic_sizes_strides()
             ? TORCH_GUARD_OR_FALSE(impl.sym_is_non_overlapping_and_dense_default())
             : impl.is_non_overlapping_and_dense();
}

List<Int> broadcast(const List<Int>& a, const List<Int>& b) {
  try {
    return at::infer_size_symdimvector(a, b);
  } catch (const c10::Error&) {
    fail(Error::RuntimeError,
         c10::str("the shapes ", text(a), " and ", text(b), " cannot be broadcast"));
  }
}

SizeMaker make_dynamic_size = nullptr;

Int new_dynamic_size(const at::Tensor& tensor, const Int& min, const Int& max) {
  if (!tensor.is_meta()) {
    return min;
  }
  if (!make_dynamic_size || !tensor.key_set().has(c10::DispatchKey::Python)) {
    fail(Error::NotImplementedError,
         "the size of the result depends on data, which a meta tensor does not have");
  }
  // A bound that is itself symbolic would be specialised, so it is left out.
  const Int size = make_dynamic_size(tensor, min.maybe_as_int().value_or(0),
                                     max.maybe_as_int().value_or(INT64_MAX));
  check(size.sym_ge(min), [] { return "a dynamic size is below its minimum"; });
  check(size.sym_le(max), [] { return "a dynamic size is above its maximum"; });
  return size;
}

Str text(at::Device value) { return value.str(); }

}  // namespace opsmith::rule
