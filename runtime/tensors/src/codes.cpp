#include "opsmith/codes.h"

#include <limits>
#include <string>

namespace opsmith {
namespace {

template <class Code>
constexpr std::pair<int64_t, int64_t> kRange{std::numeric_limits<Code>::min(),
                                             std::numeric_limits<Code>::max()};

std::pair<int64_t, int64_t> code_range(ScalarType dtype) {
  switch (dtype) {
    case ScalarType::Byte:
    case ScalarType::QUInt8:
      return kRange<uint8_t>;
    case ScalarType::Char:
    case ScalarType::QInt8:
      return kRange<int8_t>;
    default:
      return kRange<int32_t>;
  }
}

// Positive, and finite in float32 as its inverse is.
bool is_scale(double scale) {
  const auto narrowed = static_cast<float>(scale);
  return 0x1p-128f < narrowed && narrowed <= std::numeric_limits<float>::max();
}

}  // namespace

void check_parameters(const char* who, std::string_view owner, PerTensor parameters,
                      ScalarType dtype) {
  const auto& [scale, zero_point] = parameters;
  const auto [lowest, highest] = code_range(dtype);
  if (!is_scale(scale) || zero_point < lowest || zero_point > highest) {
    check_channels(who, owner, {&scale, 1}, &zero_point, dtype);
  }
}

void check_channels(const char* who, std::string_view owner,
                    std::span<const double> scales, const int64_t* zero_points,
                    ScalarType dtype) {
  const char* joint = owner.empty() ? "" : "_";
  const auto [lowest, highest] = code_range(dtype);
  const auto place = [&](size_t channel) {
    return scales.size() == 1 ? "" : " in channel " + std::to_string(channel);
  };
  for (size_t c = 0; c < scales.size(); ++c) {
    OPSMITH_CHECK(is_scale(scales[c]), who, ": ", owner, joint,
                  "scale must be positive and within the range of float32, but is ",
                  scales[c], place(c));
    OPSMITH_CHECK(lowest <= zero_points[c] && zero_points[c] <= highest, who, ": ",
                  owner, joint, "zero_point must be from ", lowest, " to ", highest,
                  " for ", dtype_name(dtype), ", but is ", zero_points[c], place(c));
  }
}

bool holds_codes(ScalarType dtype) {
  return dtype == ScalarType::Byte || dtype == ScalarType::Char ||
         dtype == ScalarType::Int;
}

}  // namespace opsmith
