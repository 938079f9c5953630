// Lists and tuples in `meta:` rules. The type checker has told the two apart.
#pragma once

#include <functional>
#include <numeric>

#include "opsmith/rule_numbers.h"

namespace opsmith::rule {

using Bound = std::optional<Int>;

size_t position(const Int& index, size_t length);
List<size_t> positions(const Bound& start, const Bound& stop, const Bound& step,
                       size_t length);
// Refuses a list so long that it can only be a mistake.
size_t checked_length(const Int& length);
List<Int> range(const Int& start, const Int& stop, const Int& step);

template <class T>
Int len(const List<T>& items) {
  return Int(static_cast<int64_t>(items.size()));
}

template <class T>
T index(const List<T>& items, const Int& at) {
  return items[position(at, items.size())];
}

template <class T>
void set_item(List<T>& items, const Int& at, T item) {
  items[position(at, items.size())] = std::move(item);
}

template <class T>
void append(List<T>& items, T item) {
  items.push_back(std::move(item));
}

template <class T>
List<T> slice(const List<T>& items, const Bound& start, const Bound& stop,
              const Bound& step) {
  List<T> result;
  for (const size_t at : positions(start, stop, step, items.size())) {
    result.push_back(items[at]);
  }
  return result;
}

template <class T>
List<T> concatenate(List<T> first, const List<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

template <class T>
List<T> repeat(const List<T>& items, const Int& times) {
  const size_t length = checked_length(multiply(len(items), rule::max(times, Int(0))));
  List<T> result;
  while (result.size() < length) {
    result.insert(result.end(), items.begin(), items.end());
  }
  return result;
}

template <class T>
List<T> unpack(List<T> items, const Int& count) {
  if (len(items) != count) {
    fail(Error::ValueError,
         str("expected ", count, " values to unpack, found ", items.size()));
  }
  return items;
}

template <class T>
List<T> unpack_at_least(List<T> items, const Int& count) {
  if (len(items) < count) {
    fail(Error::ValueError,
         str("expected at least ", count, " values to unpack, found ", items.size()));
  }
  return items;
}

template <class T, class Function>
auto map(const List<T>& items, const Function& function) {
  List<std::invoke_result_t<Function, const T&>> result;
  for (const T& item : items) {
    result.push_back(function(item));
  }
  return result;
}

template <class T, class Test>
List<T> filter(const List<T>& items, const Test& test) {
  List<T> result;
  for (const T& item : items) {
    if (decide(test(item))) {
      result.push_back(item);
    }
  }
  return result;
}

template <class T, class Test = std::identity>
Bool all(const List<T>& items, const Test& test = {}) {
  Bool result(true);
  for (const T& item : items) {
    result = both(result, [&]() -> Bool { return test(item); });
  }
  return result;
}

template <class T, class Test = std::identity>
Bool any(const List<T>& items, const Test& test = {}) {
  Bool result(false);
  for (const T& item : items) {
    result = either(result, [&]() -> Bool { return test(item); });
  }
  return result;
}

template <class T>
Bool contains(const List<T>& items, const T& wanted) {
  return rule::any(items, [&](const T& item) { return rule::equal(item, wanted); });
}

template <Number T>
T sum(const List<T>& items) {
  return std::accumulate(items.begin(), items.end(), T(0),
                         [](const T& a, const T& b) { return add(a, b); });
}

template <Number T>
T product(const List<T>& items) {
  return std::accumulate(items.begin(), items.end(), T(1),
                         [](const T& a, const T& b) { return multiply(a, b); });
}

template <Number T>
T extreme_of(const List<T>& items, T (*pick)(const T&, const T&)) {
  if (items.empty()) {
    fail(Error::ValueError, "an empty sequence has no minimum or maximum");
  }
  return std::accumulate(items.begin() + 1, items.end(), items[0], pick);
}

template <Number T>
T min_of(const List<T>& items) {
  return extreme_of(items, &rule::min<T>);
}

template <Number T>
T max_of(const List<T>& items) {
  return extreme_of(items, &rule::max<T>);
}

}  // namespace opsmith::rule
