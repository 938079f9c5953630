// OPSMITH_ELEMENT marks the functions of one element that CPU and CUDA kernels share.
#pragma once

#include "opsmith/pointwise/math.h"  // IWYU pragma: export
