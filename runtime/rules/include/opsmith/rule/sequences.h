// Lists and tuples in `meta:` rules. The type checker has told the two apart.
#pragma once

#include <functional>
#include <optional>

#include "opsmith/rule/numbers.h"
#include "opsmith/types.h"

namespace opsmith::rule {

using Bound = std::optional<Int>;

size_t position(Int index, size_t length);
// Refuses a list so long that it can only be a mistake.
size_t checked_length(Int length);
void check_unpacked(size_t length, Int count, bool may_have_more);

// The positions that a slice takes.
struct Slice {
  Slice(const Bound& start, const Bound& stop, const Bound& step, size_t length);

  int64_t first;
  int64_t stride;
  int64_t count;
};

template <class T>
class List {
 public:
  using value_type = T;

  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  size_t size() const { return items_.size(); }

  T operator[](Int index) const { return items_[position(index, size())]; }
  void set(Int index, T item) { items_[position(index, size())] = std::move(item); }
  void append(T item) { items_.push_back(std::move(item)); }

  List slice(const Bound& start, const Bound& stop = {}, const Bound& step = {}) const {
    const Slice taken(start, stop, step, size());
    List result;
    for (int64_t i = 0; i < taken.count; ++i) {
      result.append(items_[taken.first + i * taken.stride]);
    }
    return result;
  }

  friend List operator+(List first, const List& second) {
    first.items_.insert(first.items_.end(), second.begin(), second.end());
    return first;
  }

  friend List operator*(const List& items, Int times) {
    const size_t length = checked_length(items.size() * max(times, 0));
    List result;
    while (result.size() < length) {
      result = std::move(result) + items;
    }
    return result;
  }

  friend Bool operator==(const List& a, const List& b) {
    Bool same = a.size() == b.size();
    for (size_t i = 0; i < a.size(); ++i) {
      same = both(same, [&]() -> Bool { return a.items_[i] == b.items_[i]; });
    }
    return same;
  }

  friend Bool operator!=(const List& a, const List& b) { return !(a == b); }

 private:
  SmallVector<T, (sizeof(T) > sizeof(Str) ? 1 : 5)> items_;
};

template <class T, class... Rest>
List<T> list(const T& first, const Rest&... rest) {
  List<T> items;
  items.append(first);
  (items.append(rest), ...);
  return items;
}

List<Int> range(Int start, Int stop, Int step = 1);
inline List<Int> range(Int stop) { return range(0, stop); }

template <class T>
Int len(const List<T>& items) {
  return items.size();
}

template <class T>
List<T> unpack(List<T> items, Int count) {
  check_unpacked(items.size(), count, false);
  return items;
}

template <class T>
List<T> unpack_at_least(List<T> items, Int count) {
  check_unpacked(items.size(), count, true);
  return items;
}

template <class T, class Function>
auto map(const List<T>& items, const Function& function) {
  List<std::invoke_result_t<Function, const T&>> result;
  for (const T& item : items) {
    result.append(function(item));
  }
  return result;
}

template <class T, class Test>
List<T> filter(const List<T>& items, const Test& test) {
  List<T> result;
  for (const T& item : items) {
    if (test(item)) {
      result.append(item);
    }
  }
  return result;
}

template <class T, class Test = std::identity>
Bool all(const List<T>& items, const Test& test = {}) {
  Bool result = true;
  for (const T& item : items) {
    result = both(result, [&]() -> Bool { return test(item); });
  }
  return result;
}

template <class T, class Test = std::identity>
Bool any(const List<T>& items, const Test& test = {}) {
  Bool result = false;
  for (const T& item : items) {
    result = either(result, [&]() -> Bool { return test(item); });
  }
  return result;
}

template <class T>
Bool contains(const List<T>& items, const std::type_identity_t<T>& wanted) {
  return rule::any(items, [&](const T& item) -> Bool { return item == wanted; });
}

Int sum(const List<Int>& items);
Int product(const List<Int>& items);
Int min(const List<Int>& items);
Int max(const List<Int>& items);
Float sum(const List<Float>& items);
Float product(const List<Float>& items);
Float min(const List<Float>& items);
Float max(const List<Float>& items);

}  // namespace opsmith::rule
