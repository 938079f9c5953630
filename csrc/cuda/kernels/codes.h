// kernels/affine.h, with the same results in less arithmetic for 8-bit codes.
#pragma once

#include "kernels/affine.h"
#include "opsmith/cuda/packs.h"

namespace qops::cuda {

using opsmith::cuda::kLanes, opsmith::cuda::Pack, opsmith::cuda::read;
using opsmith::cuda::Share;

template <class Code>
OPSMITH_ELEMENT float value_of(Code code, kernels::Affine from) {
  if constexpr (sizeof(Code) == 1) {
    return static_cast<float>(code - from.zero_point) * from.scale;
  } else {
    return kernels::dequantize_one(code, from);
  }
}

template <class Code>
OPSMITH_ELEMENT Code code_of(kernels::RealFor<Code> scaled, int32_t zero_point) {
  if constexpr (sizeof(Code) == 1) {
    return opsmith::cuda::nearest_byte<Code>(scaled, zero_point);
  } else {
    return kernels::nearest_code<Code>(scaled, zero_point);
  }
}

}  // namespace qops::cuda
