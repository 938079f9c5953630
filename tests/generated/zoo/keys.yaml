# The keys of unstructured operators.

- func: twice(Tensor self, SymInt times=2) -> Tensor
  doc: |
    Multiplies by "times". Prose stays prose: """ */ \x é 日本 \
  variants: function, method
  tags: [pointwise, nondeterministic_bitwise]
  autogen: twice.out, twice_
  formerly: {double_it: twice, double_it.out: twice.out, twice.old: twice}
  dispatch:
    CPU: twice_cpu
    Meta: twice_meta
    SparseCPU: elsewhere::twice_sparse
    AutocastCPU: twice_autocast

- func: twice.free(Tensor self, *, bool free) -> Tensor
  autograd: none
  deprecated: Use the other overload.
  autogen: twice.free_out, twice_.free
  dispatch:
    CPU: twice_free

- func: twice.alike(Tensor self, *, Tensor alike) -> Tensor
  structured: False
  meta: |
    assert self.dtype == alike.dtype, "the dtypes differ"
    return torch.empty_like(self)
  dispatch:
    CPU: twice_alike
    AutocastCPU: twice_alike_autocast

- func: twice.right(Tensor other, Tensor self, *, str right) -> Tensor
  variants: method

- func: _twice(Tensor self) -> Tensor
  variants: method

- func: twice.view(Tensor(a) self, *, bool view) -> Tensor(a)
  dispatch:
    CompositeExplicitAutograd: twice_view

- func: bump_(Tensor(a!) self, int by=1) -> Tensor(a!)
  autogen: bump, bump.out
  dispatch:
    CPU, Meta: bump_

- func: bump.buffers(Tensor! first, Tensor(b!)[] many, Tensor!? maybe, Tensor source) -> ()
  dispatch:
    CPU: bump_buffers

- func: bump.count(Tensor self, Tensor(a!) counter) -> Tensor
  autogen: bump_functional.count
  dispatch:
    CPU: bump_count

# Not structured, so the kernel meets `out` as the caller gave it.
- func: bump.each(Tensor! out, *, Tensor each) -> ()
  dispatch:
    CPU: bump_each

# The dispatcher finds no tensor in these.
- func: nested(Tensor[][] groups) -> Tensor
  dispatch:
    CPU, Meta: nested
- func: nested.others(*, Tensor[]? many, (Tensor, int) pair) -> str
  dispatch:
    CPU: nested_cpu
    SparseCPU: nested_sparse

- func: >
    make(SymInt[] size, *, ScalarType? dtype=None, Layout? layout=None,
    Device? device=None, bool? pin_memory=None) -> Tensor
  python_module: factories
  autogen: make.out
  dispatch:
    CPU, Meta: make
    QuantizedCPU: make_forgetfully

- func: make.like(Tensor pattern, *, ScalarType? dtype=None, Device? device=None) -> str
  python_module: factories
  category_override: factory
  dispatch:
    CPU: make_like_cpu
    QuantizedCPU: make_like_quantized
    Meta: make_like_meta

# The tests stand in for an accelerator with tensors that claim to be on an IPU.
- func: device.tensor(*, int index) -> Tensor
  dispatch: {CompositeImplicitAutograd: device_tensor}
- func: device.guarded(Tensor a, Tensor? b, Tensor[] c) -> int
  dispatch: {IPU: current_device}
- func: device.unguarded(Tensor a, Tensor? b, Tensor[] c) -> int
  device_guard: False
  device_check: NoCheck
  dispatch: {IPU: current_device}

- func: count_threads() -> int
  dispatch: {CompositeImplicitAutograd: count_threads}

- func: annex::int(int x) -> int
