// Everything that a generated registration file needs, under the stable ABI.
#pragma once

#include "opsmith/boxed.h"
#include "opsmith/codes.h"
#include "opsmith/lists.h"
#include "opsmith/output.h"
#include "opsmith/rule.h"

namespace opsmith {

// What it registers stays until the process ends. Removing operators at exit makes
// torch abort if two overloads differ only in name, as an old name and its new one do.
class Library {
 public:
  Library(const char* name_space, void (*fill)(const Library&))
      : name_space_(name_space) {
    fill(*this);
  }

  void define(const char* schema) const;
  void implement(const char* name, const char* key, BoxedKernel kernel) const;

 private:
  const char* name_space_;
};

// Lists are vectors for owners and readers alike.
template <class Items>
const Items& view(const Items& items) {
  return items;
}

}  // namespace opsmith
