#include "kernels/elementwise_table.h"
#include "kernels/half.h"

namespace qops::kernels::portable {
namespace {

template <class Code>
void quantize(const float* values, AffineFor<Code> to, Code* out, int64_t count) {
  const RealFor<Code> inverse = 1 / to.scale;
  for (int64_t i = 0; i < count; ++i) {
    out[i] = nearest_code<Code>(values[i] * inverse, to.zero_point);
  }
}

template <class Code, class Parameters>
void dequantize(const Code* codes, Parameters from, float* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    out[i] = dequantize_one(codes[i], from);
  }
}

template <class Code>
  requires(sizeof(Code) == 4)
void add(const Code* a, const Code* b, const Sum& given, Code* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    out[i] = given.in_float64(a[i], b[i]);
  }
}

template <class Code>
  requires(sizeof(Code) == 1)
void add(const Code* a, const Code* b, const Sum& given, Code* out, int64_t count) {
  const auto [from_a, from_b, to, relu] = given.narrow;
  const float inverse = 1.0f / to.scale;
  for (int64_t i = 0; i < count; ++i) {
    const float sum = dequantize_one(a[i], from_a) + dequantize_one(b[i], from_b);
    const float kept = relu && sum < 0 ? 0.0f : sum;
    out[i] = nearest_code<Code>(kept * inverse, to.zero_point);
  }
}

template <class Code>
void quantize_each(const float* values, const RealFor<Code>* inverse_scales,
                   const int32_t* zero_points, Code* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    out[i] = nearest_code<Code>(values[i] * inverse_scales[i], zero_points[i]);
  }
}

template <class Code>
void dequantize_each(const Code* codes, const double* scales,
                     const int32_t* zero_points, float* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    out[i] = dequantize_one(codes[i], ExactAffine{scales[i], zero_points[i]});
  }
}

void widen_halves(const uint16_t* halves, float* out, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    out[i] = widen_half(halves[i]);
  }
}

template <class Code>
constexpr ElementwiseKernels<Code> kKernels{
    quantize<Code>,      dequantize<Code, Affine>,
    add<Code>,           dequantize<Code, ExactAffine>,
    quantize_each<Code>, dequantize_each<Code>};

}  // namespace

constinit const ElementwiseTable kElementwise{kKernels<uint8_t>, kKernels<int8_t>,
                                              kKernels<int32_t>, widen_halves};

}  // namespace qops::kernels::portable
