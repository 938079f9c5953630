// Lets a few threads share each of many short phases, without waking them for each.
#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace qops::kernels {

// Every part of a phase ends before any part of the next begins.
//
// A plain barrier would hang when the parts do not all get a thread at once, which no
// pool promises. So a thread keeps to its own part, whose data is in its cache, but
// also takes that of a thread that has not come or has fallen asleep.
class Lockstep {
 public:
  explicit Lockstep(int64_t parts) : parts_(parts) {}

  // Call it once for each part, from any threads. Between them they call
  // `work(phase, part)`, which must not throw, once for each phase of each part.
  template <class Work>
  void join(int64_t own, int64_t phases, const Work& work) {
    const int64_t count = parts_.size();
    const auto take = [&](int64_t phase, int64_t part) {
      int64_t expected = phase;
      if (!parts_[part].begun.compare_exchange_strong(expected, phase + 1)) {
        return false;
      }
      work(phase, part);
      parts_[part].ended.store(phase + 1, std::memory_order_release);
      return true;
    };
    for (int64_t phase = 0; phase < phases; ++phase) {
      if (!parts_[own].is_attended.load(std::memory_order_relaxed)) {
        parts_[own].is_attended.store(true, std::memory_order_relaxed);
      }
      take(phase, own);
      for (int64_t other = 0; other < count; ++other) {
        Part& part = parts_[other];
        for (int64_t looks = 0; part.ended.load(std::memory_order_acquire) <= phase;
             ++looks) {
          const bool is_late = looks > kMostLooks;
          const bool is_left =
              is_late ||
              (looks == 0 && !part.is_attended.load(std::memory_order_relaxed));
          if (is_left && take(phase, other)) {
            part.is_attended.store(false, std::memory_order_relaxed);
          } else if (is_late) {
            std::this_thread::yield();
          } else {
            pause();
          }
        }
      }
    }
  }

 private:
  // Some tens of microseconds.
  static constexpr int64_t kMostLooks = 1 << 11;

  // Leaves the core to its other hardware thread.
  static void pause() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }

  // Each on its own cache line, so that a thread that waits slows no other.
  struct Part {
    alignas(64) std::atomic<int64_t> begun = 0;  // phases
    alignas(64) std::atomic<int64_t> ended = 0;
    alignas(64) std::atomic<bool> is_attended = false;
  };

  std::vector<Part> parts_;
};

}  // namespace qops::kernels
