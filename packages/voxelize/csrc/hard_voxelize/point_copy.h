// Copying one point, which is too short to pay for a call to memcpy.
#pragma once

#include <cstdint>
#include <cstring>

namespace driving_ops {

template <int kPiece>
struct CopyInPieces {
  int64_t bytes;  // at least kPiece

  void operator()(char* to, const char* from) const {
    // The last piece may overlap the one before it.
    std::memcpy(to, from, kPiece);
    if (__builtin_expect(bytes > 2 * kPiece, 0)) std::memcpy(to, from, bytes - kPiece);
    std::memcpy(to + bytes - kPiece, from + bytes - kPiece, kPiece);
  }
};

// Calls body(copy), where copy(to, from) moves `bytes` bytes, at least 4.
template <class Body>
void with_point_copy(int64_t bytes, Body body) {
  if (bytes > 32) return body(CopyInPieces<32>{bytes});
  if (bytes >= 16) return body(CopyInPieces<16>{bytes});
  if (bytes >= 8) return body(CopyInPieces<8>{bytes});
  body(CopyInPieces<4>{bytes});
}

}  // namespace driving_ops
