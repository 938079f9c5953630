// kernels/lanes.h on vectors that the compiler lowers to the baseline of the target.
#pragma once

#include <cstdint>

namespace qops::kernels::portable {
namespace {

struct Lanes {
  using Floats = float __attribute__((vector_size(16)));
  using Ints = int32_t __attribute__((vector_size(16)));
  using Bits = uint32_t __attribute__((vector_size(16)));
  using Bytes = uint8_t __attribute__((vector_size(16)));

  static Floats load_first(const float* floats, int count) {
    return Floats{floats[0], count > 1 ? floats[1] : 0, count > 2 ? floats[2] : 0, 0};
  }
  static void store_first(float* floats, int count, Floats vector) {
    for (int lane = 0; lane < 3; ++lane) {
      if (lane < count) {
        floats[lane] = vector[lane];
      }
    }
  }
  static Floats clamp(Floats x, float lowest, float highest) {
    return x > highest ? Floats{} + highest : x < lowest ? Floats{} + lowest : x;
  }
  static Floats add_signed(Floats a, Floats b, Floats signs) { return a + b * signs; }
  static Ints widen(const int8_t* bytes) {
    return Ints{bytes[0], bytes[1], bytes[2], bytes[3]};
  }
  static Bytes narrow(Ints a, Ints b, Ints c, Ints d) {
    const Ints vectors[] = {a, b, c, d};
    int32_t codes[16];
    uint8_t bytes[16];
    __builtin_memcpy(codes, vectors, sizeof(codes));
#pragma GCC unroll 1  // as a loop, it is vectorised
    for (int i = 0; i < 16; ++i) {
      bytes[i] = codes[i] < 0 ? 0 : codes[i] > 255 ? 255 : codes[i];
    }
    return __builtin_bit_cast(Bytes, bytes);
  }
};

}  // namespace
}  // namespace qops::kernels::portable
