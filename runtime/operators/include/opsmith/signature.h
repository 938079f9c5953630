// What the runtime needs to know of a schema. The stable ABI cannot ask torch.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opsmith {

// An argument or a result.
struct Parameter {
  std::string name;
  // Without its alias annotations.
  std::string type;
  bool is_written = false;
  bool is_keyword_only = false;
  // For a list such as `int[2]`, of which a caller may give one item for all.
  size_t fixed_size = 0;
  bool defaults_to_empty = false;
  // For a result that is written to: the argument that it hands back.
  std::optional<size_t> argument;
};

struct Signature {
  // `schema` is as the generator prints it, without a namespace.
  explicit Signature(std::string_view schema);

  std::optional<size_t> position(std::string_view argument) const;

  std::string name;
  std::string overload;
  // The two together, as in `scale.out`.
  std::string local_name;
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
};

}  // namespace opsmith
