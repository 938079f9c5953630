#include "opsmith/rule.h"

#include <algorithm>
#include <numeric>

#include "opsmith/library.h"

namespace opsmith::rule {
namespace {

constexpr int64_t kLongestList = 1 << 20;

void check_not_negative(const char* what, const List<Int>& values) {
  for (const Int value : values) {
    OPSMITH_ASSERT(value >= 0, "an output cannot have the ", what, " ", values);
  }
}

template <class T>
T extreme(const List<T>& items, T (*pick)(T, T)) {
  if (items.size() == 0) {
    fail(Error::ValueError, "an empty sequence has no minimum or maximum");
  }
  return std::accumulate(items.begin() + 1, items.end(), items[0], pick);
}

size_t step_count(Int start, Int stop, Int step) {
  if (step.decided() == 0) {
    fail(Error::ValueError, "a step cannot be zero");
  }
  return checked_length(-((start - stop) / step));
}

}  // namespace

size_t position(Int index, size_t length) {
  const int64_t at = index.decided(), count = static_cast<int64_t>(length);
  if (at < -count || at >= count) {
    fail(Error::IndexError,
         str("index ", at, " is out of range for ", count, " items"));
  }
  return at < 0 ? at + count : at;
}

size_t checked_length(Int length) {
  const int64_t count = length.decided();
  if (count > kLongestList) {
    fail(Error::ValueError, str("a list of ", count, " items is too long"));
  }
  return std::max<int64_t>(count, 0);
}

void check_unpacked(size_t length, Int count, bool may_have_more) {
  if (may_have_more ? length < count : length != count) {
    fail(Error::ValueError, text("expected ", may_have_more ? "at least " : "", count,
                                 " values to unpack, found ", Int(length)));
  }
}

List<Int> range(Int start, Int stop, Int step) {
  const size_t count = step_count(start, stop, step);
  List<Int> items;
  while (items.size() < count) {
    items.append(items.size() ? items[-1] + step : start);
  }
  return items;
}

Slice::Slice(const Bound& start, const Bound& stop, const Bound& step, size_t length)
    : stride(step ? step->decided() : 1) {
  const int64_t size = static_cast<int64_t>(length);
  const int64_t lowest = stride < 0 ? -1 : 0, highest = stride < 0 ? size - 1 : size;
  const auto resolve = [&](const Bound& bound, int64_t otherwise) {
    const int64_t at = bound ? bound->decided() : otherwise;
    return std::clamp(bound && at < 0 ? at + size : at, lowest, highest);
  };
  first = resolve(start, stride < 0 ? highest : lowest);
  count = step_count(first, resolve(stop, stride < 0 ? lowest : highest), stride);
}

Int sum(const List<Int>& items) {
  return std::accumulate(items.begin(), items.end(), Int(0));
}

Float sum(const List<Float>& items) {
  return std::accumulate(items.begin(), items.end(), Float(0.0));
}

Int product(const List<Int>& items) {
  return std::accumulate(items.begin(), items.end(), Int(1), std::multiplies());
}

Float product(const List<Float>& items) {
  return std::accumulate(items.begin(), items.end(), Float(1.0), std::multiplies());
}

Int min(const List<Int>& items) { return extreme<Int>(items, min); }
Int max(const List<Int>& items) { return extreme<Int>(items, max); }
Float min(const List<Float>& items) { return extreme<Float>(items, min); }
Float max(const List<Float>& items) { return extreme<Float>(items, max); }

TensorSpec Tensor::new_empty(const List<Int>& sizes) const {
  return empty(sizes, dtype(), device());
}

TensorSpec Tensor::new_empty(const List<Int>& sizes, ScalarType dtype,
                             MemoryFormat format) const {
  return empty(sizes, dtype, device(), format);
}

TensorSpec empty(const List<Int>& sizes, ScalarType dtype, Device device,
                 MemoryFormat format) {
  check_not_negative("shape", sizes);
  OPSMITH_ASSERT(format == MemoryFormat::Contiguous ||
                     (format == MemoryFormat::ChannelsLast && sizes.size() == 4) ||
                     (format == MemoryFormat::ChannelsLast3d && sizes.size() == 5),
                 "an output of shape ", sizes, " cannot be ", format);
  return {to_sizes(sizes), dtype, device, format};
}

TensorSpec empty_strided(const List<Int>& sizes, const List<Int>& strides,
                         ScalarType dtype, Device device) {
  check_not_negative("shape", sizes);
  check_not_negative("strides", strides);
  OPSMITH_ASSERT(sizes.size() == strides.size(), "an output of shape ", sizes,
                 " cannot have the strides ", strides);
  return {to_sizes(sizes), dtype, device, MemoryFormat::Contiguous, to_sizes(strides)};
}

TensorSpec empty_like(Tensor like) { return empty_like(like, like.dtype()); }

TensorSpec empty_like(Tensor like, ScalarType dtype) {
  return empty_like(like, dtype, like.device());
}

TensorSpec empty_like(Tensor like, ScalarType dtype, Device device,
                      MemoryFormat format) {
  if (format != MemoryFormat::Preserve) {
    return empty(like.shape(), dtype, device, format);
  }
  // Without the cost of carrying strides.
  if (like.has_usual_strides()) {
    return {to_sizes(like.shape()), dtype, device};
  }
  if (like.is_surely_dense()) {
    return empty_strided(like.shape(), like.strides(), dtype, device);
  }
  return empty(like.shape(), dtype, device, like.suggest_memory_format());
}

TensorSpec empty_pointwise(const List<Tensor>& tensors) {
  Tensor leader = tensors[0];
  if (tensors.size() == 1) {
    return empty_like(leader);
  }
  List<Int> sizes = leader.shape();
  for (const Tensor tensor : tensors.slice(1)) {
    sizes = broadcast(sizes, tensor.shape());
    leader = tensor.dim() > leader.dim() ? tensor : leader;
  }
  return leader.new_empty(sizes, leader.dtype(), leader.suggest_memory_format());
}

Results::Results(std::initializer_list<Returned> returned) {
  for (const auto& [first, count, is_list] : returned) {
    outputs.specs.insert(outputs.specs.end(), first, first + count);
    outputs.results.push_back({count, is_list});
  }
}

Results spread(const List<TensorSpec>& specs, Int count) {
  Results results(std::initializer_list<Returned>{});
  for (const TensorSpec& spec : unpack(specs, count)) {
    results.outputs.add(spec);
  }
  return results;
}

const char* rule_name(const Form& form) {
  return form.structure ? form.structure->name : form.name.c_str();
}

Str join(std::initializer_list<Part> parts) {
  Str whole;
  for (const auto& [value, print] : parts) {
    whole += print ? print(value) : static_cast<const char*>(value);
  }
  return whole;
}

Str printed(MemoryFormat value) {
  constexpr const char* kNames[] = {"contiguous_format", "preserve_format",
                                    "channels_last", "channels_last_3d"};
  return str("torch.", kNames[static_cast<int>(value)]);
}

}  // namespace opsmith::rule
