// The elementwise kernels. Each gives exactly the result of the CPU's.
#pragma once

#include "kernels/sum.h"
#include "opsmith/cuda/operands.h"

namespace qops::cuda {

using opsmith::cuda::CodeType, opsmith::cuda::Input, opsmith::cuda::Output;

void add(CodeType type, const Input& a, const Input& b, const kernels::Sum& sum,
         const Output& out);

enum class FloatType { kFloat32, kFloat16, kBFloat16 };

struct FloatInput {
  FloatType type;
  Input items;
};

void quantize(CodeType type, const FloatInput& values, kernels::ExactAffine to,
              const Output& out);
void dequantize(CodeType type, const Input& codes, kernels::Affine from,
                const Output& out);

// float64 scales and int64 zero points in the GPU's memory, which broadcast to the
// output.
struct ParameterInputs {
  Input scales;
  Input zero_points;
};

void quantize(CodeType type, const FloatInput& values, const ParameterInputs& to,
              const Output& out);

// Per tensor the scale is narrowed before the product, and per channel it is not.
enum class Scale { kFloat32, kFloat64 };

void dequantize(CodeType type, const Input& codes, const ParameterInputs& from,
                Scale scale, const Output& out);

}  // namespace qops::cuda
