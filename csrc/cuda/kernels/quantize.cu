#include "cuda/kernels/codes.h"
#include "cuda/kernels/elementwise.h"
#include "kernels/half.h"

namespace qops::cuda {
namespace {

using kernels::Affine, kernels::ExactAffine;

constexpr int kSize = kLanes<float>;

// Parameters are either of these: each gives those of a thread's elements. `Parameter`
// is Affine or ExactAffine.
template <class Parameter>
struct Uniform {
  OPSMITH_ELEMENT Pack<Parameter, kSize> operator()(Share) const {
    return {given, given, given, given};
  }

  Parameter given;
};

template <class Parameter>
struct Varying {
  OPSMITH_ELEMENT Pack<Parameter, kSize> operator()(Share share) const {
    const auto scales = read<double, kSize>(given.scales, share);
    const auto zero_points = read<int64_t, kSize>(given.zero_points, share);
    Pack<Parameter, kSize> pack;
    for (int i = 0; i < kSize; ++i) {
      pack.items[i].scale = scales.items[i];
      pack.items[i].zero_point = zero_points.items[i];
    }
    return pack;
  }

  ParameterInputs given;
};

template <FloatType kType>
OPSMITH_ELEMENT Pack<float, kSize> read_values(const Input& input, Share share) {
  if constexpr (kType == FloatType::kFloat32) {
    return read<float, kSize>(input, share);
  } else {
    const auto narrow = read<uint16_t, kSize>(input, share);
    Pack<float, kSize> values;
    for (int i = 0; i < kSize; ++i) {
      values.items[i] = kType == FloatType::kFloat16
                            ? kernels::widen_half(narrow.items[i])
                            : kernels::widen_bfloat(narrow.items[i]);
    }
    return values;
  }
}

template <FloatType kType, class Code, class Parameters>
struct Quantize {
  using Result = Pack<Code, kSize>;

  OPSMITH_ELEMENT Result operator()(Share share) const {
    const auto values = read_values<kType>(input, share);
    const auto each = parameters(share);
    Result codes;
    for (int i = 0; i < kSize; ++i) {
      const auto to = each.items[i];
      codes.items[i] = code_of<Code>(values.items[i] * (1 / to.scale), to.zero_point);
    }
    return codes;
  }

  Input input;
  Parameters parameters;
};

template <class Code, class Parameters>
struct Dequantize {
  using Result = Pack<float, kSize>;

  OPSMITH_ELEMENT Result operator()(Share share) const {
    const auto codes = read<Code, kSize>(input, share);
    const auto each = parameters(share);
    Result values;
    for (int i = 0; i < kSize; ++i) {
      if constexpr (std::is_same_v<Parameters, Varying<ExactAffine>>) {
        values.items[i] = kernels::dequantize_one(codes.items[i], each.items[i]);
      } else {
        values.items[i] = value_of(codes.items[i], each.items[i]);
      }
    }
    return values;
  }

  Input input;
  Parameters parameters;
};

template <class Code, class Parameters>
void quantize_as(const FloatInput& values, const Parameters& to, const Output& out) {
  using enum FloatType;
  switch (values.type) {
    case kFloat32:
      return fill(out, Quantize<kFloat32, Code, Parameters>{values.items, to});
    case kFloat16:
      return fill(out, Quantize<kFloat16, Code, Parameters>{values.items, to});
    case kBFloat16:
      return fill(out, Quantize<kBFloat16, Code, Parameters>{values.items, to});
  }
}

template <class Parameters>
void dequantize_with(CodeType type, const Input& codes, const Parameters& from,
                     const Output& out) {
  with_code_type(type, [&]<class Code>(Code) {
    fill(out, Dequantize<Code, Parameters>{codes, from});
  });
}

}  // namespace

void quantize(CodeType type, const FloatInput& values, ExactAffine to,
              const Output& out) {
  with_code_type(type, [&]<class Code>(Code) {
    using Parameters = Uniform<kernels::AffineFor<Code>>;
    quantize_as<Code>(values, Parameters{kernels::affine_for<Code>(to)}, out);
  });
}

void quantize(CodeType type, const FloatInput& values, const ParameterInputs& to,
              const Output& out) {
  with_code_type(type, [&]<class Code>(Code) {
    quantize_as<Code>(values, Varying<kernels::AffineFor<Code>>{to}, out);
  });
}

void dequantize(CodeType type, const Input& codes, Affine from, const Output& out) {
  dequantize_with(type, codes, Uniform<Affine>{from}, out);
}

void dequantize(CodeType type, const Input& codes, const ParameterInputs& from,
                Scale scale, const Output& out) {
  if (scale == Scale::kFloat32) {
    dequantize_with(type, codes, Varying<Affine>{from}, out);
  } else {
    dequantize_with(type, codes, Varying<ExactAffine>{from}, out);
  }
}

}  // namespace qops::cuda
