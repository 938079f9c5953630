// Rotation spreads a huge activation, but its block still pays for it. So the inputs
// that are likely to be huge are scaled down, and their weights up. The weight alone
// tells which they are.
#pragma once

#include <cstdint>
#include <vector>

namespace qops::kernels {

// One for each column of a row-major weight: positive, and at most 1.
std::vector<float> choose_input_scales(const float* weight, int64_t channels,
                                       int64_t depth);

}  // namespace qops::kernels
