#include "opsmith/rule.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <span>

namespace opsmith::rule {
namespace {

constexpr int64_t kLongestList = 1 << 20;

[[noreturn]] void overflow() { fail(Error::RuntimeError, "integer overflow"); }

void check_divisor(const Bool& is_nonzero) {
  check(is_nonzero, [] { return "division by zero"; });
}

// Applies `plain` to two concrete values and `symbolic` otherwise. SymInt's own
// operators wrap on overflow, and round concrete and symbolic quotients differently.
template <class Plain, class Symbolic>
Int combine(const Int& a, const Int& b, Plain plain, Symbolic symbolic) {
  const auto x = known(a), y = known(b);
  if (!x || !y) {
    return symbolic(a, b);
  }
  int64_t result = 0;
  if (plain(*x, *y, &result)) {
    overflow();
  }
  return Int(result);
}

void check_not_negative(const char* what, const List<Int>& values) {
  for (const Int& value : values) {
    check(greater_equal(value, Int(0)),
          [&] { return str("an output cannot have the ", what, " ", text(values)); });
  }
}

}  // namespace

void fail(Error error, Str message) { throw Failure{error, std::move(message)}; }

Int add(const Int& a, const Int& b) {
  const auto plain = [](int64_t x, int64_t y, int64_t* sum) {
    return __builtin_add_overflow(x, y, sum);
  };
  return combine(a, b, plain, std::plus());
}

Int subtract(const Int& a, const Int& b) {
  const auto plain = [](int64_t x, int64_t y, int64_t* difference) {
    return __builtin_sub_overflow(x, y, difference);
  };
  return combine(a, b, plain, std::minus());
}

Int multiply(const Int& a, const Int& b) {
  const auto plain = [](int64_t x, int64_t y, int64_t* product) {
    return __builtin_mul_overflow(x, y, product);
  };
  return combine(a, b, plain, std::multiplies());
}

Int floor_divide(const Int& a, const Int& b) {
  check_divisor(not_equal(b, Int(0)));
  const auto plain = [](int64_t x, int64_t y, int64_t* quotient) {
    if (y == -1) {
      return __builtin_sub_overflow(0, x, quotient);
    }
    *quotient = x / y - (x % y != 0 && (x < 0) != (y < 0));
    return false;
  };
  return combine(a, b, plain, std::divides());
}

Int modulo(const Int& a, const Int& b) {
  check_divisor(not_equal(b, Int(0)));
  const auto plain = [](int64_t x, int64_t y, int64_t* remainder) {
    const int64_t truncated = y == -1 ? 0 : x % y;
    *remainder = truncated + (truncated != 0 && (x < 0) != (y < 0) ? y : 0);
    return false;
  };
  return combine(a, b, plain, std::modulus());
}

Int power(const Int& base, const Int& exponent) {
  int64_t remaining = decide(exponent);
  if (remaining < 0) {
    fail(Error::ValueError, "an integer to a negative power is not an integer");
  }
  Int result(1);
  for (Int square = base; remaining > 0; remaining /= 2) {
    if (remaining % 2) {
      result = multiply(result, square);
    }
    if (remaining > 1) {
      square = multiply(square, square);
    }
  }
  return result;
}

Float divide(const Float& a, const Float& b) {
  check_divisor(not_equal(b, Float(0.0)));
  return a / b;
}

Float power(const Float& base, const Float& exponent) {
  const double x = decide(base);
  const double y = decide(exponent);
  const double result = std::pow(x, y);
  if (!std::isfinite(result) && std::isfinite(x) && std::isfinite(y)) {
    fail(Error::ValueError, str(x, " ** ", y, " is not a finite real number"));
  }
  return result;
}

Int to_int(double whole) {
  if (!(whole >= -0x1p63 && whole < 0x1p63)) {
    fail(Error::ValueError, str("cannot convert ", whole, " to an integer"));
  }
  return Int(static_cast<int64_t>(whole));
}

Int truncate(const Float& value) {
  return decide(less(value, Float(0.0))) ? ceil(value) : floor(value);
}

size_t position(const Int& index, size_t length) {
  const int64_t at = decide(index), count = static_cast<int64_t>(length);
  if (at < -count || at >= count) {
    fail(Error::IndexError,
         str("index ", at, " is out of range for ", count, " items"));
  }
  return at < 0 ? at + count : at;
}

size_t checked_length(const Int& length) {
  const int64_t count = decide(length);
  if (count > kLongestList) {
    fail(Error::ValueError, str("a list of ", count, " items is too long"));
  }
  return std::max<int64_t>(count, 0);
}

List<Int> range(const Int& start, const Int& stop, const Int& step) {
  if (decide(step) == 0) {
    fail(Error::ValueError, "a step cannot be zero");
  }
  const size_t count =
      checked_length(negate(floor_divide(subtract(start, stop), step)));
  List<Int> items;
  while (items.size() < count) {
    items.push_back(items.empty() ? start : add(items.back(), step));
  }
  return items;
}

List<size_t> positions(const Bound& start, const Bound& stop, const Bound& step,
                       size_t length) {
  const int64_t count = static_cast<int64_t>(length), stride = step ? decide(*step) : 1;
  const int64_t lowest = stride < 0 ? -1 : 0, highest = stride < 0 ? count - 1 : count;
  const auto resolve = [&](const Bound& bound, int64_t otherwise) {
    const int64_t at = bound ? decide(*bound) : otherwise;
    return Int(std::clamp(bound && at < 0 ? at + count : at, lowest, highest));
  };
  const Int first = resolve(start, stride < 0 ? highest : lowest);
  const Int end = resolve(stop, stride < 0 ? lowest : highest);
  return map(range(first, end, Int(stride)),
             [](const Int& at) { return static_cast<size_t>(decide(at)); });
}

TensorSpec empty(List<Int> sizes, ScalarType dtype, Device device,
                 MemoryFormat memory_format) {
  check_not_negative("shape", sizes);
  const bool fits =
      memory_format == MemoryFormat::Contiguous ||
      (memory_format == MemoryFormat::ChannelsLast && sizes.size() == 4) ||
      (memory_format == MemoryFormat::ChannelsLast3d && sizes.size() == 5);
  if (!fits) {
    fail(Error::RuntimeError,
         str("an output of shape ", text(sizes), " cannot be ", text(memory_format)));
  }
  return {std::move(sizes), dtype, device, memory_format};
}

TensorSpec empty_strided(List<Int> sizes, List<Int> strides, ScalarType dtype,
                         Device device) {
  check_not_negative("shape", sizes);
  check_not_negative("strides", strides);
  if (sizes.size() != strides.size()) {
    fail(Error::RuntimeError, str("an output of shape ", text(sizes),
                                  " cannot have the strides ", text(strides)));
  }
  return {std::move(sizes), dtype, device, MemoryFormat::Contiguous,
          std::move(strides)};
}

TensorSpec empty_like(const Tensor& like, ScalarType dtype, Device device,
                      MemoryFormat memory_format) {
  if (memory_format != MemoryFormat::Preserve) {
    return empty(shape(like), dtype, device, memory_format);
  }
  // Without the cost of carrying strides.
  if (has_usual_strides(like)) {
    return {shape(like), dtype, device};
  }
  if (is_surely_dense(like)) {
    return empty_strided(shape(like), strides(like), dtype, device);
  }
  return empty(shape(like), dtype, device, suggest_memory_format(like));
}

TensorSpec empty_broadcast(const List<Tensor>& tensors) {
  const Tensor* leader = &tensors[0];
  if (tensors.size() == 1) {
    return empty_like(*leader, dtype(*leader), device(*leader), MemoryFormat::Preserve);
  }
  List<Int> sizes = shape(*leader);
  for (const Tensor& tensor : std::span(tensors.data() + 1, tensors.size() - 1)) {
    sizes = broadcast(sizes, shape(tensor));
    leader = tensor.dim() > leader->dim() ? &tensor : leader;
  }
  return empty(std::move(sizes), dtype(*leader), device(*leader),
               suggest_memory_format(*leader));
}

Str join(std::initializer_list<std::string_view> parts) {
  Str whole;
  for (const std::string_view part : parts) {
    whole += part;
  }
  return whole;
}

Str text(const Int& value) { return str(value); }

Str text(const Float& value) {
  if (!known(value)) {
    return str(value);
  }
  char digits[32];
  const Str shortest(digits,
                     std::to_chars(digits, std::end(digits), *known(value)).ptr);
  return shortest.find_first_of(".en") == Str::npos ? shortest + ".0" : shortest;
}

Str text(const Bool& value) {
  return !known(value) ? str(value) : *known(value) ? "True" : "False";
}

Str text(MemoryFormat value) {
  constexpr const char* kNames[] = {"contiguous_format", "preserve_format",
                                    "channels_last", "channels_last_3d"};
  return str("torch.", kNames[static_cast<int>(value)]);
}

}  // namespace opsmith::rule
