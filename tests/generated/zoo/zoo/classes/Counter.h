#pragma once

#include <torch/custom_class.h>

namespace zoo {

struct Counter : torch::CustomClassHolder {
  explicit Counter(int64_t start) : count(start) {}
  static void define();

  int64_t count;
};

}  // namespace zoo
