#include "opsmith/elementwise.h"

#include "opsmith/tensors.h"

namespace opsmith {

Walk walk_output(const Tensor& out) {
  const Walk walk(geometry(out), geometry(out));
  OPSMITH_CHECK(out.is_cpu(), "for_each_element: out must be on the CPU");
  OPSMITH_CHECK(walk.is_contiguous() || !overlaps_itself(out),
                "for_each_element: several elements of out share one memory location");
  return walk;
}

const Tensor& readable_input(const Tensor& input, const Tensor& out,
                             std::optional<Tensor>&& spare) {
  OPSMITH_CHECK(input.is_cpu(), "for_each_element: an input is not on the CPU");
  const Region read = region_of(input), written = region_of(out);
  const auto fits = [](int64_t size, int64_t full) {
    return size == 1 || size == full;
  };
  OPSMITH_CHECK(read.sizes.size() <= written.sizes.size() &&
                    std::equal(read.sizes.rbegin(), read.sizes.rend(),
                               written.sizes.rbegin(), fits),
                "for_each_element: an input of shape ", sizes_text(spec_of(input)),
                " does not broadcast to ", sizes_text(spec_of(out)));
  return read.overlaps(written) && read != written ? spare.emplace(copy_of(input))
                                                   : input;
}

}  // namespace opsmith
