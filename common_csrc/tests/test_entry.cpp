#include <cmath>
#include <string>

#include "driving_ops/entry.h"
#include "driving_ops/voxel_grid.h"
#include "testing.h"

using namespace driving_ops;

static int64_t element(const Threads&, Tensor values, int64_t index) {
  const Buffer<double> scratch(index);
  return values.data<int32_t>()[index];
}
DRIVING_OPS_ENTRY(element)

static int64_t call_element(Kind kind, int64_t stride, int64_t index, int64_t argument_count = 2) {
  int32_t values[] = {10, 11, 12, 13};
  const struct {
    CallHeader header;
    Tensor arguments[2];
  } call{{kAlone, argument_count},
         {{kind, 1, values, {2}, {stride}}, {Kind::integer, 0, bit_cast<void*>(index), {}, {}}}};
  return driving_ops_element(&call.header);
}

TEST(an_entry_unpacks_its_arguments) { CHECK(call_element(Kind::i32, 1, 1) == 11); }

TEST(an_entry_turns_failures_into_codes) {
  const auto internal = static_cast<int64_t>(Fault::internal);
  CHECK(call_element(Kind::f32, 1, 1) == internal && call_element(Kind::i32, 1, 1, 1) == internal);
  CHECK(call_element(Kind::i32, 2, 1) == internal);
  CHECK(driving_ops_last_error() == std::string("a kernel was given a strided tensor"));
  CHECK(call_element(Kind::i32, 1, INT64_MAX) == static_cast<int64_t>(Fault::memory));
}

TEST(a_grid_keeps_points_whose_cell_is_inside) {
  const VoxelGrid grid{{0, 0, 0}, {0, 0, 0}, {2, 2, 1}, {0.5f, 1, 1}, {4, 2, 1}};
  const float points[] = {1.9f, 1, 0, 2, 0, 0, -0.4f, 0, 0, 0, NAN, 0, 0, 0, 1e30f, 0, 0, 0};
  const Cells floored = grid.locate(Rows<float>{points, 3}, 0, 6);
  CHECK((lane_bits(floored.inside) & 63) == 0b100001);
  CHECK(floored.axis[0][0] == 3 && floored.axis[1][0] == 1 && floored.axis[2][0] == 0);
  CHECK((lane_bits(grid.locate(Rows<float>{points, 3}, 0, 6, Rounding::trunc).inside) & 63) ==
        0b100101);
}
