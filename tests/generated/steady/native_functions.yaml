- func: scale(Tensor self, float factor=2) -> Tensor
  meta: |
    assert self.dtype == torch.float32, f"self is {self.dtype} on {self.device}"
    return torch.empty_like(self)
  tags: pointwise
  autogen: scale.out, scale_
  formerly: grow
  dispatch:
    CPU: scale_cpu

- func: scale.tiles(Tensor self, *, int[2] tiles, ScalarType dtype=long) -> (Tensor, Tensor)
  meta: |
    rows, columns = self.shape
    counts = self.new_empty((rows + 1) // 2, dtype=dtype)
    return self.new_empty(rows * tiles[0], columns * tiles[1]), counts
  autogen: scale.tiles_out
  dispatch:
    CPU: tiles_cpu

- func: scale.by_hand(Tensor self, *, bool by_hand) -> Tensor
  structured: True
  autograd: none
  autogen: scale.by_hand_out, scale_.by_hand
  dispatch:
    CPU: {kernel: old_scale, include: old.h}

- func: scale.absent(Tensor self, *, bool absent) -> Tensor
  when: defined(STEADY_ABSENT)
  meta: return torch.empty_like(self)
  dispatch:
    CPU: absent

- func: positive(Tensor self) -> Tensor
  structured: False
  meta: |
    assert self.dim() == 1 and self.is_contiguous(), "self must be a vector"
    return self.new_empty(torch.library.get_ctx().new_dynamic_size(max=self.numel()))
  dispatch:
    CPU: positive_cpu

- func: positive.copy(Tensor self, *, bool copy) -> Tensor
  structured: False
  meta: |
    assert copy, "only copies"
    return torch.empty_like(self)
  autogen: positive.copy_out, positive_.copy
  dispatch:
    CPU: copy_cpu

- func: positive.clear(Tensor(a!) self, *, bool clear) -> ()
  autogen: positive_functional.clear
  dispatch:
    CPU: clear_cpu

- func: positive.each(Tensor! out, Tensor[][] each) -> ()
  dispatch:
    CPU: each_cpu

- func: positive.nested(*, Tensor[][] nested) -> Tensor
  dispatch:
    CPU: nested_cpu

- func: >
    show(Tensor? tensor, Tensor[] many, Tensor?[] some, bool[] flags, int[]? ints=None,
    float[] reals=[0.5], str text="é", str[]? words=None, ScalarType? dtype=None,
    Device device="cpu", Layout layout=strided, MemoryFormat format=contiguous_format)
    -> (str, int[], Tensor?, ScalarType, Device, Layout, MemoryFormat)
  dispatch:
    CompositeExplicitAutograd: show

- func: blend(Tensor a, Tensor b, float scale, int zero_point, *, float mix) -> Tensor
  pointwise: a + (b - a) * mix
  autogen: blend.plain, blend.plain_out

- func: blend.bend(Tensor self) -> Tensor
  pointwise: tanh(self)
  autogen: blend.bend_plain
