#include "opsmith/region.h"

#include <algorithm>
#include <vector>

namespace opsmith {
namespace {

// Which bytes of a block of memory belong to the elements seen so far.
class Footprint {
 public:
  Footprint(const void* begin, const void* end)
      : begin_(static_cast<const char*>(begin)),
        is_taken_(static_cast<const char*>(end) - begin_) {}

  // False as soon as an element finds its place taken.
  bool add(const Region& region) {
    return add(region, 0, static_cast<const char*>(region.data) - begin_);
  }

 private:
  bool add(const Region& region, size_t dim, int64_t start) {
    if (dim == region.sizes.size()) {
      const auto first = is_taken_.begin() + start, last = first + region.itemsize;
      const bool is_free = std::find(first, last, true) == last;
      std::fill(first, last, true);
      return is_free;
    }
    for (int64_t i = 0; i < region.sizes[dim]; ++i) {
      if (!add(region, dim + 1, start + i * region.strides[dim] * region.itemsize)) {
        return false;
      }
    }
    return true;
  }

  const char* begin_;
  std::vector<bool> is_taken_;
};

}  // namespace

bool elements_collide(const Region& region) {
  if (region.end() == region.data) {
    return false;
  }
  // Slices and permutations pass here: each stride clears all the smaller ones.
  const auto& [data, itemsize, sizes, strides] = region;
  for (size_t d = 0; d < sizes.size(); ++d) {
    int64_t reach = 0;
    for (size_t inner = 0; inner < sizes.size(); ++inner) {
      if (inner != d && strides[inner] <= strides[d]) {
        reach += (sizes[inner] - 1) * strides[inner];
      }
    }
    if (sizes[d] > 1 && strides[d] <= reach) {
      return !Footprint(data, region.end()).add(region);
    }
  }
  return false;
}

bool elements_collide(const Region& a, const Region& b) {
  if (!a.overlaps(b)) {
    return false;
  }
  Footprint both(std::min(a.data, b.data, std::less()),
                 std::max(a.end(), b.end(), std::less()));
  return !both.add(a) || !both.add(b);
}

}  // namespace opsmith
