// Where a tensor's elements are in memory.
#pragma once

#include <functional>

#include "opsmith/types.h"

namespace opsmith {

struct Region {
  const void* data;
  int64_t itemsize;
  ArrayRef<int64_t> sizes;
  ArrayRef<int64_t> strides;

  // Past the last element; `data` if there is none.
  const void* end() const {
    int64_t last = 0;
    for (size_t d = 0; d < sizes.size(); ++d) {
      if (sizes[d] == 0) {
        return data;
      }
      last += (sizes[d] - 1) * strides[d];
    }
    return static_cast<const char*>(data) + (last + 1) * itemsize;
  }

  bool overlaps(const Region& other) const {
    const void *ours = end(), *theirs = other.end();
    return ours != data && theirs != other.data && std::less()(data, theirs) &&
           std::less()(other.data, ours);
  }

  bool operator==(const Region& other) const {
    return data == other.data && itemsize == other.itemsize &&
           sizes.equals(other.sizes) && strides.equals(other.strides);
  }
};

// Whether two of its elements share memory.
bool elements_collide(const Region& region);

// Regions that only interleave do not.
bool elements_collide(const Region& a, const Region& b);

}  // namespace opsmith
