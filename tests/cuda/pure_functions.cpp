// The index arithmetic, at sizes that no test could allocate, and the plans for cuDNN.
#include <cassert>
#include <random>
#include <vector>

#include "cuda/cudnn/plan.h"

namespace {

using namespace opsmith::cuda;
using namespace qops::cudnn;
using qops::kernels::Pooling;
using Sizes = std::vector<int64_t>;

constexpr int64_t k2To31 = int64_t{1} << 31;
alignas(16) char memory[64];

void test_division() {
  std::mt19937_64 random;
  Sizes numbers;
  for (int bits = 1; bits < 62; ++bits) {
    const int64_t power = int64_t{1} << bits;
    numbers.insert(numbers.end(), {power - 1, power, power + 1});
    for (int i = 0; i < 8; ++i) {
      numbers.push_back(power + random() % power);
    }
  }
  for (const int64_t value : numbers) {
    const Divisor divisor(value);
    for (const int64_t near : numbers) {
      const int64_t multiple = near / value * value;
      for (const int64_t n : {near, multiple, std::max<int64_t>(multiple - 1, 0)}) {
        const auto [quotient, remainder] = divisor.divide(n);
        assert(quotient == n / value && remainder == n % value);
      }
    }
  }
}

Strides strides_of(const Sizes& sizes, const Sizes& strides, const Sizes& out_sizes,
                   const Sizes& out_strides) {
  return {{sizes, strides}, {out_sizes, out_strides}};
}

void test_offsets_past_32_bits() {
  constexpr int64_t kRows = 100'003, kColumns = 70'001;
  const Sizes sizes{3, kRows, kColumns}, dense{kRows * kColumns, kColumns, 1};
  const int64_t row = 99'999, column = 69'998;
  const int64_t element = 2 * dense[0] + row * kColumns + column;

  const Source same = strides_of(sizes, dense, sizes, dense).locate(element);
  assert(same.offset == element && same.count == 3 * dense[0] - element);
  const Source turned =
      strides_of(sizes, {1, 3, 3 * kRows}, sizes, dense).locate(element);
  assert(turned.offset == 2 + 3 * row + 3 * kRows * column);
  assert(turned.stride == 3 * kRows && turned.count == 3);
  const Source spread = strides_of({kRows, 1}, {1, 1}, sizes, dense).locate(element);
  assert(spread.offset == row && spread.stride == 0 && spread.count == 3);
}

auto plan_for(const Pooling& pooling, size_t version = 92400) {
  const auto& [shape, rows, columns] = pooling;
  const int64_t count = shape.count * rows.outputs * columns.outputs * shape.depth;
  return plan_max_pool(CodeType::kInt8, memory, pooling,
                       {{nullptr}, memory + 16, count}, version);
}

void test_the_plan_for_pooling() {
  const Pooling deep{{2, 7, 10, 6}, {3, 2, 1, 1, 4}, {2, 3, 0, 1, 3}};
  const PoolPlan plan = plan_for(deep).value();
  assert((plan.input_layout == Layout{{2, 6, 7, 10}, {420, 1, 60, 6}}));
  assert((plan.out_layout == Layout{{2, 6, 4, 3}, {72, 1, 18, 6}}));
  assert((plan.window == std::array{3, 2} && plan.padding == std::array{1, 0}));
  assert((plan.stride == std::array{2, 3}));
  const PoolPlan flat = plan_for({{5, 7, 10, 1}, deep.rows, deep.columns}).value();
  assert((flat.input_layout == Layout{{1, 5, 7, 10}, {350, 70, 10, 1}}));

  assert(!plan_for(deep, 90101) && !plan_for(deep, 0));
  assert(!plan_for({deep.input, {3, 2, 1, 2, 3}, deep.columns}));  // dilated
  assert(!plan_for({deep.input, deep.rows, {2, 3, 0, 1, 4}}));     // ceil_mode
  assert(!plan_for({deep.input, deep.rows, {2, k2To31, 0, 1, 1}}));
  assert(!plan_for({{0, 7, 10, 6}, deep.rows, deep.columns}));
  assert(!plan_for({{65536, 7, 10, 6}, deep.rows, deep.columns}));
  assert(!plan_for({{60000, 7, 10, 600}, deep.rows, deep.columns}));
}

}  // namespace

int main() {
  test_division();
  test_offsets_past_32_bits();
  test_the_plan_for_pooling();
}
