// The threads that a caller lends to a driver, which starts none of its own.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

namespace qops::kernels {

struct Span {
  int64_t first;
  int64_t count;
};

// One of `parts` nearly equal shares of 0..total, each starting on a multiple of
// `unit`.
inline Span share(int64_t total, int64_t unit, int64_t part, int64_t parts) {
  const int64_t units = (total + unit - 1) / unit;
  const auto start = [&](int64_t index) {
    const int64_t position = units * index / parts * unit;
    return position < total ? position : total;
  };
  return {start(part), start(part + 1) - start(part)};
}

// By default, only the calling thread.
struct Threads {
  using Task = std::function<void(int64_t index)>;

  int64_t count = 1;
  // Calls `task` once with each index below `tasks`, and waits for them all.
  void (*run)(int64_t tasks, const Task& task) = nullptr;

  template <class Function>
  void for_each(int64_t tasks, const Function& function) const {
    if (count > 1 && tasks > 1) {
      run(tasks, std::cref(function));  // by reference, so nothing is allocated
      return;
    }
    for (int64_t index = 0; index < tasks; ++index) {
      function(index);
    }
  }

  // How many to wake for this many elements of light work.
  int64_t worth_using(int64_t elements) const {
    constexpr int64_t kLeastEach = 1 << 16;
    return std::clamp<int64_t>(elements / kLeastEach, 1, count);
  }

  // Calls `function(first, end)` with shares of `items`, of `size` elements each.
  template <class Function>
  void for_each_span(int64_t items, int64_t size, const Function& function) const {
    const int64_t parts = std::min(items, worth_using(items * size));
    for_each(parts, [&](int64_t part) {
      const Span span = share(items, 1, part, parts);
      function(span.first, span.first + span.count);
    });
  }
};

}  // namespace qops::kernels
