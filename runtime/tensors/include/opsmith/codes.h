// The checks on quantized codes and their parameters.
#pragma once

#include <span>

#include "opsmith/types.h"

namespace opsmith {

struct PerTensor {
  double scale;
  int64_t zero_point;
};

// Refuses a scale or zero point that codes of `dtype` cannot have. `owner` is the
// argument that they belong to, or "" for an output.
void check_parameters(const char* who, std::string_view owner, PerTensor parameters,
                      ScalarType dtype);

// The same for each channel. Among several, the error says which.
void check_channels(const char* who, std::string_view owner,
                    std::span<const double> scales, const int64_t* zero_points,
                    ScalarType dtype);

// Whether a plain tensor of this dtype holds the codes of some quantized dtype.
bool holds_codes(ScalarType dtype);

}  // namespace opsmith
