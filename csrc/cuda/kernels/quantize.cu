#include "cuda/kernels/codes.h"
#include "cuda/kernels/elementwise.h"

namespace qops::cuda {
namespace {

using kernels::Affine, kernels::ExactAffine;

constexpr int kSize = kLanes<float>;

// Parameters are either of these: each gives those of a thread's elements.
struct Uniform {
  OPSMITH_ELEMENT Pack<Affine, kSize> operator()(Share) const {
    return {given, given, given, given};
  }

  Affine given;
};

// `Parameter` is Affine or ExactAffine.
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

template <class Code, class Parameters>
struct Quantize {
  using Result = Pack<Code, kSize>;

  OPSMITH_ELEMENT Result operator()(Share share) const {
    const auto values = read<float, kSize>(input, share);
    const auto each = parameters(share);
    Result codes;
    for (int i = 0; i < kSize; ++i) {
      const Affine to = each.items[i];
      codes.items[i] =
          code_of<Code>(values.items[i] * (1.0f / to.scale), to.zero_point);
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

template <template <class, class> class Function, class Parameters>
void convert(CodeType type, const Input& input, const Parameters& parameters,
             const Output& out) {
  with_code_type(type, [&]<class Code>(Code) {
    fill(out, Function<Code, Parameters>{input, parameters});
  });
}

}  // namespace

void quantize(CodeType type, const Input& values, Affine to, const Output& out) {
  convert<Quantize>(type, values, Uniform{to}, out);
}

void quantize(CodeType type, const Input& values, const ParameterInputs& to,
              const Output& out) {
  convert<Quantize>(type, values, Varying<Affine>{to}, out);
}

void dequantize(CodeType type, const Input& codes, Affine from, const Output& out) {
  convert<Dequantize>(type, codes, Uniform{from}, out);
}

void dequantize(CodeType type, const Input& codes, const ParameterInputs& from,
                Product product, const Output& out) {
  if (product == Product::kFloat32) {
    convert<Dequantize>(type, codes, Varying<Affine>{from}, out);
  } else {
    convert<Dequantize>(type, codes, Varying<ExactAffine>{from}, out);
  }
}

}  // namespace qops::cuda
