# Every function that a formula can call, in a library that has no C++.

- func: blend(Tensor a, Tensor b, Tensor c, float gain, float scale, int zero_point) -> Tensor
  pointwise: tanh(a * gain) + erf(b) * exp(-abs(c)) - log(abs(b) + 1) / sqrt(abs(a) + 1) + sigmoid(min(a, max(b, c))) - 0.5
  autogen: blend.plain

- func: logarithm(Tensor self, float scale, int zero_point) -> Tensor
  pointwise: log(self)
  autogen: logarithm.plain
