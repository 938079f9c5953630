// Prints a digest of what each loop, reader and writer of the portable table gives.
#include <cinttypes>
#include <cstdio>
#include <vector>

#include "opsmith/formula/portable.h"
// The table is written in that header's vectors.
#include "opsmith/formula/table.h"

using namespace opsmith::formula;

namespace {

constexpr int64_t kCount = 4096;

// Processors differ in the bits of a NaN.
template <class T>
void print(const std::vector<T>& values) {
  uint64_t digest = 0;
  for (const double value : values) {
    digest = (digest * 31 ^ digest >> 40) +
             (value == value ? same_bits<uint64_t>(value) : 1);
  }
  std::printf("%" PRIx64 "\n", digest);
}

enum class Values { kAny, kModerate, kSmallIntegers };

std::vector<float> operands(uint32_t state, Values kind) {
  std::vector<float> values;
  for (int64_t i = 0; i < kCount; ++i) {
    state = state * 1664525 + 1013904223;
    const bool has_any_bits = kind == Values::kAny && i % 2;
    values.push_back(kind == Values::kSmallIntegers ? state >> 29
                     : has_any_bits ? same_bits<float>(state)
                                    : static_cast<int32_t>(state) * 0x1p-27f);
  }
  return values;
}

template <class T>
std::vector<T> run(Loop loop, Values kind, Access access,
                   Access from = Access::kFloat32) {
  std::vector<float> inputs[3];
  std::vector<T> out(access == Access::kTotal ? 1 : kCount);
  Lookahead nothing{};
  Block block{};
  block.rows = 1;
  block.length = kCount;
  block.lookahead = &nothing;
  block.out = {reinterpret_cast<char*>(out.data()), 0, access};
  for (int t = 0; t < 3; ++t) {
    inputs[t] = operands(t, kind);
    if (from == Access::kBFloat16) {
      kOwnTable.write(operands(t, kind).data(), kCount, DType::kBFloat16, nullptr,
                      inputs[t].data());
    }
    block.inputs[t] = {reinterpret_cast<char*>(inputs[t].data()), 0, from};
  }
  loop.run(block);
  return out;
}

struct Rounded : Takes<1, 0, Sink::kCodes, Op::round> {
  static constexpr Access kPaired[] = {Access::kBFloat16};
  static Real apply(const Real* in, const DType*) { return in[0]; }
};

Loop copy_to(Sink sink) { return kOwnTable.copy[static_cast<int>(sink)]; }

}  // namespace

int main() {
  for (int number = 0; number <= static_cast<int>(Op::where); ++number) {
    const auto op = static_cast<Op>(number);
    const bool takes_integers = Op::bitwise_and <= op && op <= Op::bitwise_right_shift;
    const Values kind = takes_integers ? Values::kSmallIntegers : Values::kAny;
    print(run<float>(kOwnTable.single[number], kind, Access::kFloat32));
  }
  for (const Access from : {Access::kFloat32, Access::kBFloat16}) {
    for (const Sink sink : {Sink::kSum, Sink::kMax, Sink::kMin}) {
      print(run<double>(copy_to(sink), Values::kModerate, Access::kTotal, from));
    }
    for (const Access access : {Access::kInt8, Access::kFloat8E4M3}) {
      print(run<int8_t>(copy_to(Sink::kCodes), Values::kAny, access, from));
    }
    print(run<int8_t>(kLoop<Rounded>, Values::kAny, Access::kInt8, from));
    print(run<int16_t>(copy_to(Sink::kFloats), Values::kAny, Access::kBFloat16, from));
  }
  for (int code = 0; code < static_cast<int>(DType::kFloat32); ++code) {
    if (const auto dtype = static_cast<DType>(code); fits_float32(dtype)) {
      std::vector<float> values = operands(code, Values::kAny), items(kCount);
      kOwnTable.write(values.data(), kCount, dtype, nullptr, items.data());
      kOwnTable.read(items.data(), dtype, nullptr, kCount, values.data());
      print(values);
    }
  }
}
