// Prints the int8 operations a second that the given number of threads reach on one
// instruction set's products alone, with everything in registers.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#if defined(ISA_avx512_vnni)
using Vector = int32_t __attribute__((vector_size(64)));
#define PRODUCT "vpdpbusd %2, %2, %0"
#elif defined(ISA_avx_vnni)
using Vector = int32_t __attribute__((vector_size(32)));
#define PRODUCT "%{vex%} vpdpbusd %2, %2, %0"
#elif defined(ISA_avx2)
using Vector = int32_t __attribute__((vector_size(32)));
#define PRODUCT "vpmaddubsw %2, %2, %1; vpmaddwd %2, %1, %1; vpaddd %1, %0, %0"
#elif defined(ISA_neon_dot)
using Vector = int32_t __attribute__((vector_size(16)));
#define PRODUCT "sdot %0.4s, %2.16b, %2.16b"
#endif

#ifdef ISA_neon_dot
#define REGISTER "w"
#else
#define REGISTER "x"
#endif

constexpr int kSums = 12;
constexpr int64_t kSteps = 2'000'000;

void multiply() {
  const Vector codes = Vector{} + 0x35197b42;
  Vector sums[kSums] = {};
  for (int64_t step = 0; step < kSteps; ++step) {
#pragma GCC unroll 12
    for (int i = 0; i < kSums; ++i) {
      Vector pairs;
      asm volatile(PRODUCT
                   : "+" REGISTER(sums[i]), "=&" REGISTER(pairs)
                   : REGISTER(codes));
    }
  }
}

int main(int, char** arguments) {
  using Clock = std::chrono::steady_clock;
  const int count = std::atoi(arguments[1]);
  double best = 0;
  for (int round = 0; round < 25; ++round) {
    const auto start = Clock::now();
    std::vector<std::thread> threads;
    for (int i = 0; i < count; ++i) {
      threads.emplace_back(multiply);
    }
    for (std::thread& thread : threads) {
      thread.join();
    }
    const std::chrono::duration<double> seconds = Clock::now() - start;
    const double operations = 2.0 * sizeof(Vector) * kSums * kSteps * count;
    best = std::max(best, operations / seconds.count());
  }
  std::printf("%g\n", best);
}
