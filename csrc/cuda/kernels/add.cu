#include "cuda/kernels/codes.h"
#include "cuda/kernels/elementwise.h"

namespace qops::cuda {
namespace {

template <class Code>
struct Add {
  using Result = Pack<Code, kLanes<Code>>;

  OPSMITH_ELEMENT Result operator()(Share share) const {
    Result left = read<Code, Result::kSize>(a, share);
    const Result right = read<Code, Result::kSize>(b, share);
    OPSMITH_UNROLL()
    for (int i = 0; i < Result::kSize; ++i) {
      const float sum =
          value_of(left.items[i], given.a) + value_of(right.items[i], given.b);
      const float kept = given.relu && sum < 0 ? 0.0f : sum;
      left.items[i] = code_of<Code>(kept * inverse_scale, given.out.zero_point);
    }
    return left;
  }

  Input a;
  Input b;
  kernels::AddParameters given;
  float inverse_scale;
};

template <class Code>
struct AddInFloat64 {
  // Bytes seldom come here, and sixteen at a time would only make the code long.
  using Result = Pack<Code, sizeof(Code) == 1 ? 1 : kLanes<Code>>;

  OPSMITH_ELEMENT Result operator()(Share share) const {
    Result left = read<Code, Result::kSize>(a, share);
    const Result right = read<Code, Result::kSize>(b, share);
    for (int i = 0; i < Result::kSize; ++i) {
      left.items[i] = sum.in_float64(left.items[i], right.items[i]);
    }
    return left;
  }

  Input a;
  Input b;
  kernels::Sum sum;
};

}  // namespace

void add(CodeType type, const Input& a, const Input& b, const kernels::Sum& sum,
         const Output& out) {
  with_code_type(type, [&]<class Code>(Code) {
    if constexpr (sizeof(Code) == 1) {
      if (!sum.bytes_need_float64) {
        return fill(out, Add<Code>{a, b, sum.narrow, 1.0f / sum.narrow.out.scale});
      }
    }
    fill(out, AddInFloat64<Code>{a, b, sum});
  });
}

}  // namespace qops::cuda
