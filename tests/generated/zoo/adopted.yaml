# What a library that already has C++ needs: its own signatures, and conditions.

- func: old.fill(Tensor(a!) self, Tensor? source, SymInt[] sizes, str mode) -> Tensor(a!)
  include: legacy.h
  formerly: old.refill
  dispatch:
    CPU: legacy::fill

- func: >
    old.describe(*, Tensor[] many, Tensor?[] some, SymInt n, int[]? dims, bool[2] flags,
    str? text, float[] reals) -> (str, SymInt, Tensor[])
  include: [legacy.h, <vector>]
  dispatch:
    CPU: describe

- func: old.scale(Tensor self, *, float by) -> Tensor
  meta: return torch.empty_like(self)
  autogen: old.scale_out
  dispatch:
    CPU: {kernel: "legacy::scale<float>", include: legacy.h}

# Its CPU kernel is registered by hand, with a signature that is not ours.
- func: old.negate(Tensor self, *, bool negate) -> Tensor
  include: []
  structured: False
  meta: return torch.empty_like(self)
  autogen: old.negate_out
  dispatch: {}

# More of their kernels are registered by hand, before these definitions or after.
- func: by_hand.early(Tensor self) -> Tensor
  structured: False
  meta: return torch.empty_like(self)
  dispatch: {CPU: by_hand}
- func: by_hand.composite(Tensor self, *, bool composite) -> Tensor
  dispatch: {CPU: by_hand}

- func: sometimes.absent(int x) -> str
  when: defined(ZOO_ABSENT) || ZOO_LEVEL > 2
  include: absent.h
  formerly: never
  fake: .fakes:count
  dispatch: {CPU: absent}

- func: sometimes.present(float x) -> str
  when: "!defined(ZOO_ABSENT) && ZOO_LEVEL == 2"
  dispatch: {CompositeImplicitAutograd: present}

- func: sometimes.on_cpu(Tensor x) -> str
  dispatch:
    CPU: {kernel: present, when: defined ZOO_FROM_CMAKE}
    SparseCPU: {kernel: absent, when: ZOO_ABSENT}

- class: Table(Tensor rows, str name, int[] sizes=[], Tensor[]? others=None, float scale=2, bool flag=True)
  doc: Holds rows.
  meta: |
    assert rows.dim() == 2, f"rows has {rows.dim()} dimensions"
    assert all(size > 0 for size in sizes)

- func: old.table(__torch__.torch.classes.zoo.Table table) -> __torch__.torch.classes.zoo.Table
  dispatch: {CompositeImplicitAutograd: transposed}
