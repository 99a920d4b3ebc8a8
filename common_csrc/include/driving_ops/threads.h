// Work split over the thread pool that torch already runs.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "driving_ops/error.h"

namespace driving_ops {

constexpr int64_t ceil_div(int64_t total, int64_t step) { return (total + step - 1) / step; }

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

// Part `part` of [0, size) cut into `parts` nearly equal ranges.
inline Range even_part(int64_t size, int64_t parts, int64_t part) {
  const auto edge = [&](int64_t at) { return size / parts * at + std::min(at, size % parts); };
  return {edge(part), edge(part + 1)};
}

// Part `part` of `segments` segments cut into `parts` ranges of nearly equal cost. Segment s costs
// its items, offsets[s + 1] - offsets[s], plus `overhead`.
template <class Offset>
Range balanced_part(const Offset* offsets, int64_t segments, int64_t overhead, int64_t parts,
                    int64_t part) {
  const auto cost_before = [&](int64_t segment) {
    return offsets[segment] - offsets[0] + segment * overhead;
  };
  const auto first_reaching = [&](int64_t cost) {
    int64_t low = 0, high = segments;
    while (low < high) {
      const int64_t middle = (low + high) / 2;
      cost_before(middle) < cost ? low = middle + 1 : high = middle;
    }
    return low;
  };
  const Range cost = even_part(cost_before(segments), parts, part);
  return {first_reaching(cost.begin), part + 1 == parts ? segments : first_reaching(cost.end)};
}

// Results must not depend on how work is cut: give every output element one owning task.
struct Threads {
  // GOMP_parallel and omp_get_thread_num of the OpenMP runtime that torch loaded, or null to run
  // serially.
  void (*start_team)(void (*)(void*), void*, unsigned threads, unsigned flags);
  int (*place_in_team)();
  int64_t count;

  // Into how many parts to cut `work`: at most `per_thread` a thread, none smaller than `grain`.
  int64_t parts(int64_t work, int64_t grain, int64_t per_thread = 1) const {
    const int64_t worthwhile = work / std::max<int64_t>(grain, 1);
    return count == 1 ? 1 : std::clamp<int64_t>(worthwhile, 1, count * per_thread);
  }

  // Calls task(0) ... task(tasks - 1). If several throw, the lowest task's error is reported, as in
  // a serial run.
  //
  // Each thread works through its own share of the tasks, as in torch's loops, and then helps the
  // others. Data that one loop leaves in a core's cache is then mostly reused by the next.
  template <class Task>
  void run(int64_t tasks, const Task& task) const {
    const auto call = [](const void* erased, int64_t index) {
      (*static_cast<const Task*>(erased))(index);
    };
    run_erased(tasks, &task, call);
  }

  // Calls body(Range) over [0, size). Each thread gets several ranges, so that one that finishes
  // early can take over some of another's.
  template <class Body>
  void for_ranges(int64_t size, int64_t grain, const Body& body) const {
    const int64_t tasks = parts(size, grain, kRangesPerThread);
    run(tasks, [&](int64_t task) { body(even_part(size, tasks, task)); });
  }

  // Calls body(Range) over segments, split by their cost (see balanced_part).
  template <class Offset, class Body>
  void for_segments(const Offset* offsets, int64_t segments, int64_t overhead, int64_t grain,
                    const Body& body) const {
    const int64_t cost = offsets[segments] - offsets[0] + segments * overhead;
    const int64_t tasks = parts(cost, grain, kRangesPerThread);
    run(tasks,
        [&](int64_t task) { body(balanced_part(offsets, segments, overhead, tasks, task)); });
  }

 private:
  static constexpr int64_t kRangesPerThread = 4;
  using Call = void (*)(const void*, int64_t);

  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  struct Queue {
    const void* task;
    Call call;
    const Threads& threads;
    Share* shares;
    std::atomic<int64_t> first_failed;
    std::mutex failing{};
    Error error{};
  };

  static void drain(void* erased) {
    Queue& queue = *static_cast<Queue*>(erased);
    const int64_t own = queue.threads.place_in_team(), shares = queue.threads.count;
    Error error;
    for (int64_t turn = 0; turn < shares; ++turn) {
      auto& [next, end] = queue.shares[(own + turn) % shares];
      for (int64_t index; next < end && (index = next++) < end && index < queue.first_failed;) {
        if (attempt(error, [&] { queue.call(queue.task, index); })) continue;
        const std::lock_guard lock(queue.failing);
        if (index < queue.first_failed) queue.first_failed = index, queue.error = error;
      }
    }
  }

  // Not inlined, so that each task body is compiled once and not again for the serial case.
  [[gnu::noinline]] void run_erased(int64_t tasks, const void* task, Call call) const {
    if (!start_team || count == 1 || tasks <= 1) {
      for (int64_t index = 0; index < tasks; ++index) call(task, index);
      return;
    }
    std::vector<Share> shares(count);
    for (int64_t thread = 0; thread < count; ++thread) {
      const Range range = even_part(tasks, count, thread);
      shares[thread].next = range.begin, shares[thread].end = range.end;
    }
    Queue queue{task, call, *this, shares.data(), tasks};
    // Always the whole team: libgomp ends and restarts threads when the team's size changes.
    start_team(drain, &queue, count, 0);
    if (queue.first_failed < tasks) throw queue.error;
  }
};

// Runs serially: for work that is too small to share, or that is already inside a task.
constexpr Threads kAlone{nullptr, nullptr, 1};

}  // namespace driving_ops
