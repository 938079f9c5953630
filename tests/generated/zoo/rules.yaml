# Rules that the tests also run as plain Python. They have only fakes, and put their
# answers in the shapes of their outputs.

- def: |
    OFFSET = 1000
    BYTES = (torch.uint8, torch.int8)

    def answer(x, values):
        return x.new_empty([v + OFFSET for v in values])

    def scaled(n, factor=2, limit=None):
        if limit is not None and n > limit:
            return limit
        return n * factor

    def need_positive(n):
        if n <= 0:
            raise ValueError(f"{n} is not positive")

- func: rule.arithmetic(Tensor x, SymInt a, SymInt b) -> Tensor
  meta: |
    n = x.size(0)
    quotients = [(n - 7) // 2, (n + a) // b, a % b, (n - 7) % 3]
    return answer(x, quotients)

- func: rule.more_arithmetic(Tensor x, SymInt a, SymInt b) -> Tensor
  meta: |
    n = x.numel()
    return answer(x, (abs(a - n) + -b, min(a, b, n), max([a, n]), a ** 2 + (a > b)))

- func: rule.floats(Tensor x, SymInt a, SymInt b) -> Tensor
  meta: |
    n = x.shape[-1]
    return answer(x, [int((a - n) / 4), math.floor(n * 1.5), math.ceil(a / b), int(-0.5 * b)])

- func: rule.overflow(Tensor x, SymInt a, SymInt b) -> Tensor
  meta: return answer(x, [a * b % 7, (a + b) % 7, (a - b) % 7, a // b % 7])

- func: rule.slices(Tensor x, SymInt a, SymInt b) -> Tensor
  meta: |
    items = [*x.shape, 10, 20, *range(a, 3, 2)]
    parts = items[a:b] + items[::-1][:2] + items[b::a]
    return answer(x, [len(parts), sum(parts[i] * (i + 1) for i in range(len(parts))), items[a]])

- func: rule.statements(Tensor x, SymInt a, SymInt b) -> Tensor
  meta: |
    first, *rest = x.shape
    a, b = b, a
    if a < 0:
        a += x.ndim
    sizes = [1] * 2
    sizes[-1] = first
    total = 0
    for n in rest:
        if n % 2 == 0 and not n > 4:
            sizes.append(n)
        elif n in (3, a):
            total -= n
        else:
            total += math.prod(sizes)
    sizes += (total,)
    return answer(x, [sum(sizes), len(sizes), a, b])

- func: rule.logic(Tensor x, SymInt a, SymInt b) -> Tensor
  meta: |
    need_positive(a + 4)
    assert b != 5 or a < 0, f"a is {a}"
    is_short = x.dim() > 2 and x.size(2) < 3 or -1 < a <= b
    has_zero = any(n == 0 for n in x.shape) or all([a > 0, b > 0])
    limit = b if b > 0 else None
    chosen = [n for n in x.shape if n > 2] or [a]
    return answer(x, [int(is_short) + 2 * has_zero, scaled(a, limit=limit), scaled(b, 3), chosen[-1]])

- func: rule.guards(Tensor x, SymInt a, SymInt b) -> Tensor
  meta: |
    INT_MAX = 2**40
    n = x.size(0)
    divides = n != 3 and 12 % (n - 3) == 0
    is_long = n > x.dim() or x.size(n - 1) > 3
    return answer(x, [divides + 2 * is_long, a + (n in range(b, INT_MAX)), 0 + (n in range(4))])

- func: rule.tensors(Tensor[] xs, Tensor? bias, ScalarType? dtype=None, str mode="same") -> (Tensor, Tensor)
  meta: |
    assert xs, "no tensors"
    shape = xs[0].shape
    for x in xs[1:]:
        shape = torch.broadcast_shapes(shape, x.shape)
    if bias is not None:
        assert bias.dtype not in BYTES and bias.dtype.is_floating_point
        shape = (*shape, bias.numel())
    if dtype is None:
        dtype = xs[0].dtype
    if mode == "same":
        like = torch.empty_like(xs[0])
    elif mode == "strided":
        like = torch.empty_strided(xs[0].size(), [2 * n for n in xs[0].stride()], device=xs[0].device)
    else:
        raise NotImplementedError(f"mode {mode}, {dtype}, {1.5}, {xs[0].is_contiguous()}, {list(shape)}")
    return torch.empty(*shape, dtype=dtype, device=xs[0].device), like
