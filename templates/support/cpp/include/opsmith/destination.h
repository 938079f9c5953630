// A tensor of the caller's that an operator writes to. For generated code.
#pragma once

#include <functional>

#include "opsmith/types.h"

namespace opsmith {

enum class Write { kOut, kInPlace };

// Whether each output element depends only on the input elements at its own position,
// so that the kernel may write over an input as it reads.
enum class Access { kAny, kPointwise };

struct Destination {
  const char* name;
  const Tensor& tensor;
  Write write;
  Access access = Access::kAny;
};

// Where a tensor's elements are.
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

}  // namespace opsmith
