// What holds for the whole library. The generated src/description.cpp fills it in.
#pragma once

#include <string_view>

#include "opsmith/visibility.h"

namespace opsmith {

struct Description {
  std::string_view name_space;
  // What the dispatcher knows that namespace as.
  std::string_view registered_as;
  // The environment variable that can force an instruction set.
  const char* isa_variable;
  // Whether any is handwritten.
  bool has_cuda_kernels;
};

extern OPSMITH_HIDDEN const Description kLibrary;

}  // namespace opsmith
