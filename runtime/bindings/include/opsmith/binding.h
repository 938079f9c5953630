// The list of functions in the extension module. It includes nothing heavy, so a new
// operator costs the bindings no time to compile.
#pragma once

#include <torch/headeronly/macros/Macros.h>

#include <vector>

namespace opsmith {

struct Binding {
  const char* function;
  const char* op;
  std::vector<const char*> overloads;  // in the order that they are tried
};

std::vector<Binding> bindings();

}  // namespace opsmith
