#include "ops.h"

#include <Python.h>
#include <torch/library.h>

namespace mylib {

at::Tensor blend_cpu(at::Tensor a, at::Tensor& b, double weight) {
  TORCH_CHECK(a.sizes() == b.sizes(), "the shapes differ");
  return a.detach().square().add(b.detach(), weight);
}

void halve_cpu(at::Tensor& values) { values.div_(2); }

int64_t version(std::string part) { return part == "major" ? 3 : 1; }

#define LIBRARY(name, m) TORCH_LIBRARY(name, m)

LIBRARY(TORCH_EXTENSION_NAME, m) {
#ifdef WITH_BLEND
  m.def("blend(Tensor a, Tensor b, float weight=0.5) -> Tensor");
  m.impl("blend", c10::kCPU, &blend_cpu);
#endif
  m.def("halve(Tensor! values) -> ()");
  m.impl("halve", c10::kCPU, &halve_cpu);
  m.def("version", &version);
}

}  // namespace mylib

PyMODINIT_FUNC PyInit__C() {
  static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_C"};
  return PyModule_Create(&module);
}
