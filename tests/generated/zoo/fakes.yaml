# Operators whose kernels allocate.

- def: |
    def some_of(tensor):
        return torch.library.get_ctx().new_dynamic_size(max=tensor.size(0))

- func: find(Tensor self) -> Tensor
  structured: False
  meta: |
    assert self.dim() == 1, "self must have one dimension"
    ctx = torch.library.get_ctx()
    return self.new_empty(ctx.new_dynamic_size(max=self.size(0)), dtype=torch.int64)
  autogen: find.out
  dispatch:
    CPU: find_cpu

- func: find.helped(*, Tensor helped) -> Tensor
  structured: False
  meta: return helped.new_empty(some_of(helped), dtype=torch.int64)
  dispatch:
    CPU: find_cpu

- func: find.parts(Tensor self, int parts, bool rest) -> (Tensor[], Tensor?)
  structured: False
  meta: |
    length = self.size(0) // parts
    left = self.new_empty(self.size(0) % parts) if rest else None
    return [self.new_empty(length) for _ in range(parts)], left
  dispatch:
    CPU: find_parts

- func: find.count(Tensor self, *, bool count) -> (Tensor, SymInt)
  fake: .fakes:count
  dispatch:
    CPU: find_count
