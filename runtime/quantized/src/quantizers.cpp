// The one file that uses torch's private headers for quantized tensors.
#include "opsmith/quantizers.h"

#include <ATen/quantized/QTensorImpl.h>
#include <ATen/quantized/Quantizer.h>

#include "opsmith/quantization.h"

namespace opsmith {
namespace {

template <class Impl, class... Rest>
at::Tensor view_as(const at::Tensor& tensor, at::ScalarType dtype, Rest... rest) {
  const c10::DispatchKeySet keys(
      c10::computeDispatchKey(dtype, at::kStrided, tensor.device()));
  at::Tensor view = at::detail::make_tensor<Impl>(
      c10::Storage(tensor.storage()), keys, c10::scalarTypeToTypeMeta(dtype), rest...);
  view.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                    tensor.storage_offset());
  return view;
}

const at::Quantizer& quantizer_of(const at::Tensor& tensor) {
  return *static_cast<at::QTensorImpl*>(tensor.unsafeGetTensorImpl())->quantizer();
}

bool is_unknown(const at::Quantizer& quantizer) {
  return typeid(quantizer) == typeid(at::UnknownQuantizer);
}

struct Maker {
  const char* who;
  at::ScalarType dtype;
  c10::SymIntArrayRef sizes;
  at::Device device;

  at::QuantizerPtr operator()(SetByKernel) const {
    return at::make_unknown_quantizer(dtype);
  }

  at::QuantizerPtr operator()(PerTensor given) const {
    check_parameters(who, "", given, dtype);
    return at::make_per_tensor_affine_quantizer(given.scale, given.zero_point, dtype);
  }

  at::QuantizerPtr operator()(const PerChannel& given) const {
    const auto rank = static_cast<int64_t>(sizes.size());
    TORCH_CHECK_INDEX(-rank <= given.axis && given.axis < rank, who, ": axis ",
                      given.axis, " is out of range for ", rank, " dimensions");
    const int64_t axis = given.axis < 0 ? given.axis + rank : given.axis;
    const at::Tensor scales = per_channel("scales", given.scales, axis, at::kDouble);
    const at::Tensor zero_points =
        per_channel("zero_points", given.zero_points, axis, at::kLong);
    if (!scales.is_meta()) {
      const at::Tensor s = scales.cpu(), z = zero_points.cpu();
      check_channels(who, "", std::span(s.const_data_ptr<double>(), s.numel()),
                     z.const_data_ptr<int64_t>(), dtype);
    }
    // As in torch, they are where the codes are.
    return at::make_per_channel_affine_quantizer(scales.to(device),
                                                 zero_points.to(device), axis, dtype);
  }

  at::QuantizerPtr operator()(const Like& given) const {
    const at::Tensor& other = given.tensor;
    TORCH_CHECK(other.is_quantized() && !has_unknown_quantizer(other), who,
                ": the tensor whose quantizer the output takes has none");
    if (other.qscheme() == at::kPerTensorAffine) {
      return (*this)(PerTensor{other.q_scale(), other.q_zero_point()});
    }
    return (*this)(PerChannel{other.q_per_channel_scales(),
                              other.q_per_channel_zero_points(),
                              other.q_per_channel_axis()});
  }

  // A copy, so that the caller's later changes do not reach the quantizer.
  at::Tensor per_channel(const char* name, const at::Tensor& values, int64_t axis,
                         at::ScalarType stored) const {
    TORCH_CHECK(values.dim() == 1 && values.sym_size(0) == sizes[axis], who, ": ", name,
                " must have one value for each of the ", sizes[axis],
                " channels, but has the shape ", values.sym_sizes());
    const bool wants_floats = stored == at::kDouble;
    TORCH_CHECK(wants_floats ? values.is_floating_point()
                             : at::isIntegralType(values.scalar_type(), false),
                who, ": ", name, " must hold ", wants_floats ? "floats" : "integers",
                ", not ", dtype_name(values.scalar_type()));
    return values.detach().to(stored, false, /*copy=*/true).contiguous();
  }
};

void set_quantizer(const char* who, const at::Tensor& out, const Quantization& how) {
  if (!out.is_quantized()) {
    return;
  }
  const at::QuantizerPtr quantizer =
      std::visit(Maker{who, out.scalar_type(), out.sym_sizes(), out.device()}, how);
  TORCH_CHECK(
      !out.is_view() || has_unknown_quantizer(out) ||
          quantizer->equalTo(out.quantizer()),
      who,
      ": the tensor is a view, whose base would keep the old scale and zero point");
  at::get_qtensorimpl(out)->set_quantizer_(quantizer);
}

}  // namespace

bool has_unknown_quantizer(const at::Tensor& tensor) {
  return tensor.is_quantized() && is_unknown(quantizer_of(tensor));
}

at::ScalarType code_dtype(const char* who, at::ScalarType dtype) {
  TORCH_CHECK(dtype != at::kQUInt4x2 && dtype != at::kQUInt2x4, who, ": ",
              dtype_name(dtype),
              " packs several codes in a byte, which this operator does not support");
  return c10::toUnderlying(dtype);
}

at::Tensor integer_view(const at::Tensor& tensor) {
  return tensor.is_quantized() ? view_as<c10::TensorImpl>(
                                     tensor, code_dtype(__func__, tensor.scalar_type()))
                               : tensor;
}

at::Tensor quantized_view(const char* who, const at::Tensor& codes,
                          at::ScalarType dtype, const Quantization& quantization) {
  const Maker maker{who, dtype, codes.sym_sizes(), codes.device()};
  return view_as<at::QTensorImpl>(codes, dtype, std::visit(maker, quantization));
}

void take_quantizer(const at::Tensor& destination, const at::Tensor& codes,
                    const at::Tensor& value) {
  if (!destination.is_quantized()) {
    return;
  }
  at::QTensorImpl& impl = *at::get_qtensorimpl(destination);
  if (destination.sizes() != codes.sizes()) {
    impl.set_sizes_and_strides(codes.sizes(), codes.strides());
  }
  impl.set_quantizer_(value.quantizer());
}

void set_per_tensor_quantizer(const at::Tensor& out, double scale, int64_t zero_point) {
  set_quantizer(__func__, out, PerTensor{scale, zero_point});
}

void set_per_channel_quantizer(const at::Tensor& out, const at::Tensor& scales,
                               const at::Tensor& zero_points, int64_t axis) {
  set_quantizer(__func__, out, PerChannel{scales, zero_points, axis});
}

void copy_quantizer(const at::Tensor& out, const at::Tensor& from) {
  set_quantizer(__func__, out, Like{from});
}

PerTensor per_tensor_parameters(const char* who, const char* name,
                                const at::Tensor& tensor) {
  TORCH_CHECK(tensor.is_quantized(), who, ": ", name,
              " must be a quantized tensor, but is ", dtype_name(tensor.scalar_type()));
  const at::Quantizer& quantizer = quantizer_of(tensor);
  TORCH_CHECK(!is_unknown(quantizer), who, ": ", name,
              " has no scale and zero point; it was allocated but never quantized");
  TORCH_CHECK(quantizer.qscheme() == at::kPerTensorAffine, who, ": ", name,
              " must be quantized per tensor, but is ", toString(quantizer.qscheme()));
  const auto& affine = static_cast<const at::PerTensorAffineQuantizer&>(quantizer);
  const PerTensor parameters{affine.scale(), affine.zero_point()};
  check_parameters(who, name, parameters, tensor.scalar_type());
  return parameters;
}

}  // namespace opsmith
