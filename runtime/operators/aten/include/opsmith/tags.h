// The tags that the library's operators have. The generated src/description.cpp lists
// them.
#pragma once

#include <ATen/core/enum_tag.h>

#include <optional>
#include <string_view>
#include <vector>

#include "opsmith/visibility.h"

// A name, with its tag if the torch being built against has it.
#define OPSMITH_TAG(name)                                        \
  ::opsmith::NamedTag {                                          \
    #name, []<class Tag = at::Tag>() -> std::optional<at::Tag> { \
      if constexpr (requires { Tag::name; }) {                   \
        return Tag::name;                                        \
      } else {                                                   \
        return std::nullopt;                                     \
      }                                                          \
    }()                                                          \
  }

namespace opsmith {

struct NamedTag {
  std::string_view name;
  std::optional<at::Tag> tag;
};

OPSMITH_HIDDEN std::vector<NamedTag> library_tags();

}  // namespace opsmith
