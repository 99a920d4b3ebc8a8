// Suppression starts with the boxes laid out by place. Whenever searching a layout has cost about
// as much as a new one would, the boxes still open are laid out again by shape. Ordinary scenes
// never pay for that, and the others waste only a fixed amount of work for each box.
#include <cstdint>
#include <optional>
#include <utility>

#include "driving_ops/entry.h"
#include "shape_layout.h"
#include "suppression.h"

namespace driving_ops {
namespace {

// The leaves that the first layout's searches may visit, for each of its boxes. Scattered cars take
// 2, and PointRCNN's crowded proposals 6.
constexpr int64_t kFirstVisitsPerBox = 12;
// Each further layout may take this many times more, as some scenes are costly in any layout.
constexpr int64_t kPatienceGrowth = 4;

// What lasts from one layout to the next.
struct Progress {
  Buffer<int32_t> waiting;  // rows, best first; those of the current layout are at the front
  int64_t* kept;
  int64_t most_kept, kept_count = 0, visits = 0;
};

// Runs rounds until all is settled or the visits are spent, and returns the boxes still open.
template <class T, int kAxes>
OrderedBoxes<T> run_rounds(const Threads& threads, Layout<T, kAxes> layout, double threshold,
                           int64_t visits_per_box, Progress& progress) {
  Suppression<T, kAxes> suppression(threads, std::move(layout), threshold);
  const int64_t size = suppression.size(), most_visits = progress.visits + visits_per_box * size;
  int32_t* const waiting = progress.waiting.data();
  const Buffer<int32_t> box_of_row(progress.waiting.size());
  for (int64_t box = 0; box < size; ++box) box_of_row[suppression.row_of(box)] = box;

  int64_t rank = 0;
  while (progress.visits <= most_visits) {
    int32_t round[kRound];
    int count = 0;
    for (; rank < size && count < kRound; ++rank) {
      round[count] = box_of_row[waiting[rank]];
      count += suppression.is_open(round[count]);
    }
    if (count == 0) return {};
    suppression.settle(round, count);
    for (int i = 0; i < count; ++i) {
      if (!suppression.is_kept(round[i])) continue;
      progress.kept[progress.kept_count++] = suppression.row_of(round[i]);
      if (progress.kept_count == progress.most_kept) return {};
    }
    if (rank == size) return {};
    progress.visits += suppression.remove_neighbours();
  }
  for (int64_t to = 0; rank < size; ++rank) {
    if (suppression.is_open(box_of_row[waiting[rank]])) waiting[to++] = waiting[rank];
  }
  return suppression.open_boxes();
}

template <class T>
void keep_greedily(const Threads& threads, const BoxRows<T>& rows, const int64_t* groups,
                   double threshold, Progress& progress) {
  int64_t visits_per_box = kFirstVisitsPerBox;
  OrderedBoxes<T> open = run_rounds(threads, lay_out_by_place(threads, rows, groups, threshold),
                                    threshold, visits_per_box, progress);
  while (open.size() > 0) {
    visits_per_box *= kPatienceGrowth;
    auto layout = lay_out_by_shape(threads, std::move(open), threshold);
    open = run_rounds(threads, std::move(layout), threshold, visits_per_box, progress);
  }
}

// Fills the beginning of `kept`, whose length is the most to keep, and returns how many it kept.
// `visits` receives the number of leaves that were searched, as a measure of the work done.
int64_t bev_nms(const Threads& threads, Tensor boxes, Tensor scores, std::optional<Tensor> groups,
                double threshold, bool rotated, Tensor kept, std::optional<Tensor> visits) {
  if (kept.numel() == 0) return 0;
  Buffer<int32_t> by_score = with_dtype<float, double>(scores, [&](auto zero) {
    return order_by_score(threads, scores.data<decltype(zero)>(), scores.size(0));
  });
  Progress progress{std::move(by_score), kept.result<int64_t>(), kept.numel()};
  with_dtype<float, double>(boxes, [&](auto zero) {
    const BoxRows<decltype(zero)> rows(boxes, /*with_height=*/false, rotated);
    keep_greedily(threads, rows, groups ? groups->data<int64_t>() : nullptr, threshold, progress);
  });
  if (visits) *visits->result<int64_t>() = progress.visits;
  return progress.kept_count;
}

}  // namespace

DRIVING_OPS_ENTRY(bev_nms)

}  // namespace driving_ops
