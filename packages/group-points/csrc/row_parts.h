// Sharing out a matrix between tasks, however few rows it has.
#pragma once

#include <algorithm>
#include <cstdint>

#include "driving_ops/threads.h"

namespace driving_ops {

// Calls body(row, columns) for each row that holds some of `elements`, which are numbered row by
// row and may begin and end inside one.
template <class Body>
void for_row_parts(Range elements, int64_t row_length, const Body& body) {
  for (int64_t row = elements.begin / row_length; row * row_length < elements.end; ++row) {
    const int64_t first = row * row_length;
    body(row, Range{std::max<int64_t>(elements.begin - first, 0),
                    std::min(elements.end - first, row_length)});
  }
}

}  // namespace driving_ops
