#include <immintrin.h>

#include "kernels/pool/sweeps.h"

namespace qops::kernels::avx2 {
namespace {

template <class Code>
using Wide = Sweeps<Code, 32>;

// The even ones of 2 * kLanes - 1 bytes. The second load starts a byte early, and takes
// its odd ones, so as to end at the last byte that is wanted.
template <int kLanes>
void copy_even_bytes(const void* from, void* to) {
  __m128i first = _mm_setzero_si128(), second = first;
  std::memcpy(&first, from, kLanes);
  std::memcpy(&second, static_cast<const char*>(from) + kLanes - 1, kLanes);
  first = _mm_and_si128(first, _mm_set1_epi16(0xff));
  second = _mm_srli_epi16(second, 8);
  __m128i bytes = first;
  if constexpr (kLanes == 16) {
    bytes = _mm_packus_epi16(first, second);
  } else if constexpr (kLanes > 1) {
    const __m128i words = _mm_or_si128(first, _mm_slli_si128(second, kLanes));
    bytes = _mm_packus_epi16(words, words);
  }
  std::memcpy(to, &bytes, kLanes);
}

// A compiler's own vector loop leaves a tail as long as the rows of most images.
template <class Code>
[[gnu::flatten]] void gather(const Gather<Code>& given) {
  if (sizeof(Code) > 1 || given.stride != 2) {
    return Wide<Code>::gather(given);
  }
  const Gather<Code> copy = given;  // which no store can change
  in_packets<16>(copy.runs, copy.length, [&]<int kLanes>(int64_t run, int64_t first) {
    copy_even_bytes<kLanes>(copy.input + run * copy.input_step + 2 * first,
                            copy.out + run * copy.out_step + first);
  });
}

template <class Code>
constexpr PoolKernels<Code> kKernels{Wide<Code>::maximum,
                                     Wide<Code>::maximum_with_indices, gather<Code>};

}  // namespace

constinit const PoolTable kPool{kKernels<uint8_t>, kKernels<int8_t>, kKernels<int32_t>};

}  // namespace qops::kernels::avx2
