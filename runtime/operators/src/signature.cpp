#include "opsmith/signature.h"

#include <algorithm>
#include <cstdlib>

namespace opsmith {
namespace {

using Text = std::string_view;

// The first of `marks` that is outside every bracket and string, or the end.
size_t find_outside(Text text, Text marks) {
  int depth = 0;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote) {
      i += c == '\\';
      quote = c == quote ? 0 : quote;
    } else if (depth == 0 && marks.find(c) != Text::npos) {
      return i;
    } else {
      quote = c == '"' || c == '\'' ? c : 0;
      depth += (c == '(' || c == '[') - (c == ')' || c == ']');
    }
  }
  return text.size();
}

// Removes the text up to one of `marks`, and the `length` characters from there on.
Text take_until(Text& text, Text marks, size_t length) {
  const Text taken = text.substr(0, find_outside(text, marks));
  text.remove_prefix(std::min(text.size(), taken.size() + length));
  return taken;
}

struct Annotated {
  Parameter parameter;
  std::vector<Text> alias_sets;
};

Annotated read_parameter(Text text) {
  Annotated read;
  Parameter& parameter = read.parameter;
  Text type = take_until(text, " ", 1);
  parameter.name = take_until(text, "=", 1);
  parameter.defaults_to_empty = text == "[]";
  parameter.is_written = type.find('!') != Text::npos;
  while (!type.empty()) {
    parameter.type += take_until(type, "(!", 0);
    if (type.starts_with('(')) {
      type.remove_prefix(1);
      Text inside = take_until(type, ")", 1);
      if (parameter.type.empty() || parameter.type == "Dict") {
        parameter.type += "(" + std::string(inside) + ")";
        continue;
      }
      for (Text sets = take_until(inside, "! ", 0); !sets.empty();) {
        read.alias_sets.push_back(take_until(sets, "|", 1));
      }
    } else if (!type.empty()) {
      type.remove_prefix(1);
    }
  }
  // PyTorch writes `int[1]` for a list of any length.
  for (const Text list : {"int[", "SymInt[", "float["}) {
    if (parameter.type.starts_with(list)) {
      const int size = std::atoi(parameter.type.c_str() + list.size());
      parameter.fixed_size = size > 1 ? size : 0;
    }
  }
  return read;
}

}  // namespace

Signature::Signature(Text schema) {
  Text full_name = take_until(schema, "(", 1);
  local_name = full_name;
  name = take_until(full_name, ".", 1);
  overload = full_name;

  std::vector<std::vector<Text>> alias_sets;
  bool is_keyword_only = false;
  for (Text rest = take_until(schema, ")", Text(") -> ").size()); !rest.empty();) {
    if (const Text text = take_until(rest, ",", 2); text == "*") {
      is_keyword_only = true;
    } else {
      auto [argument, sets] = read_parameter(text);
      argument.is_keyword_only = is_keyword_only;
      arguments.push_back(std::move(argument));
      alias_sets.push_back(std::move(sets));
    }
  }

  Text rest = schema.starts_with('(') ? schema.substr(1, schema.size() - 2) : schema;
  while (!rest.empty()) {
    auto [result, sets] = read_parameter(take_until(rest, ",", 2));
    for (size_t i = arguments.size(); result.is_written && i-- > 0;) {
      if (std::ranges::find_first_of(sets, alias_sets[i]) != sets.end()) {
        result.argument = i;
      }
    }
    results.push_back(std::move(result));
  }
}

std::optional<size_t> Signature::position(Text argument) const {
  const auto found = std::ranges::find(arguments, argument, &Parameter::name);
  return found == arguments.end() ? std::nullopt
                                  : std::optional<size_t>(found - arguments.begin());
}

}  // namespace opsmith
