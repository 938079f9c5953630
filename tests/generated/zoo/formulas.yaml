# Every construct of `pointwise:`, on each of its paths.

- def: |
    HALF = 0.5
    TURN = 4 * math.pi * HALF

- func: blend(Tensor a, Tensor b, Tensor weight, float scale, int zero_point) -> Tensor
  pointwise: a + (b - a) * sigmoid(weight)
  autogen: blend.out, blend_, blend.plain, blend.plain_out

- func: blend.curves(Tensor a, Tensor b, float scale, int zero_point, *, Scalar gain) -> Tensor
  pointwise: tanh(a * gain) + erf(b) * exp(-abs(a)) - log(abs(b) + HALF) / sqrt(a**2 + 1 + abs(a))
  autogen: blend.curves_plain

- func: blend.limits(Tensor a, Tensor b, float scale, int zero_point, *, int n, bool flip) -> Tensor
  pointwise: min(a, b, n) if flip and not n == 2 or n < -5 else max(a, -b) / TURN
  autogen: blend.limits_plain

- func: blend.steps(Tensor a, Tensor b, float scale, int zero_point, *, float step) -> Tensor
  pointwise: (a > b) * step + (1 if -1 <= a < 2 else b != 0)

- func: blend.ratio(Tensor M, Tensor from, float scale, int zero_point, *, float new) -> Tensor
  pointwise: M / from_ + new
  autogen: blend.ratio_plain

- func: blend.difference(Tensor x, Tensor y, *, float scale, int zero_point) -> Tensor
  pointwise: x - y
  autogen: blend.difference_plain

- func: curve(Tensor self, float scale, int zero_point) -> Tensor
  pointwise: log(self) + sqrt(self) + exp(self / TURN)
  autogen: curve.plain

- func: curve.same(Tensor self, *, float low) -> Tensor
  pointwise: max(self, low)
  autogen: curve.same_plain
