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
  using Result = Pack<Code, 1>;

  OPSMITH_ELEMENT Result operator()(Share share) const {
    return {sum.in_float64(read<Code, 1>(a, share).items[0],
                           read<Code, 1>(b, share).items[0])};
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
      if (sum.bytes_need_float64) {
        return fill(out, AddInFloat64<Code>{a, b, sum});
      }
    }
    fill(out, Add<Code>{a, b, sum.narrow, 1.0f / sum.narrow.out.scale});
  });
}

}  // namespace qops::cuda
