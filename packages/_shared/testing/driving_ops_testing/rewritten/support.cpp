// What a rewritten kernel calls: memory for its tiles, and copies and accesses that are checked.

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <unordered_map>
#include <vector>

#include "../emulation/tensors.h"

namespace {

constexpr std::uintptr_t kArenaBytes = std::uintptr_t{1} << 32;
constexpr std::size_t kHeaderBytes = 64;  // holds a tile's size, and keeps the tile aligned
constexpr int kPoison = 0x7f;             // huge as an integer or a float, and NaN in float16

// MLIR's descriptor of a memref whose rank is known at run time only.
struct Strided {
  char* allocated;
  char* aligned;
  std::int64_t offset;
  std::int64_t sizes_then_strides[1];
};
struct Unranked {
  std::int64_t rank;
  Strided* memref;
};

char* const arena = static_cast<char*>(mmap(nullptr, kArenaBytes, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
std::size_t arena_used;
std::unordered_map<std::size_t, std::vector<char*>> free_tiles;
Tensors tensors;
const char* fault;

bool allowed(const char* first, std::int64_t bytes, Access access) {
  const auto address = reinterpret_cast<std::uintptr_t>(first);
  if (address - reinterpret_cast<std::uintptr_t>(arena) < kArenaBytes) return true;
  const char* found = tensors.check(address, bytes, access);
  if (!fault) fault = found;
  return !found;
}

void copy_checked(char* to, const char* from, std::int64_t bytes) {
  if (bytes > 0 && allowed(from, bytes, Access::kLoad) && allowed(to, bytes, Access::kStore)) {
    std::memmove(to, from, bytes);
  }
}

void copy_axes(char* to, const char* from, std::int64_t rank, std::int64_t element,
               const std::int64_t* sizes, const std::int64_t* to_strides,
               const std::int64_t* from_strides) {
  if (rank == 0) return copy_checked(to, from, element);
  if (rank == 1 && *to_strides == 1 && *from_strides == 1) {
    return copy_checked(to, from, *sizes * element);
  }
  for (std::int64_t index = 0; index < *sizes; ++index) {
    copy_axes(to + index * *to_strides * element, from + index * *from_strides * element, rank - 1,
              element, sizes + 1, to_strides + 1, from_strides + 1);
  }
}

char* checked(char* address, Access access) {
  alignas(8) static char elsewhere[8];
  return allowed(address, 1, access) ? address : elsewhere;
}

}  // namespace

extern "C" {

void begin_launch(const std::uintptr_t* borders, int count, bool find_races) {
  tensors.begin_launch(borders, count, find_races);
  fault = nullptr;
  arena_used = 0;
  free_tiles.clear();
}

void begin_program(int id) { tensors.begin_program(id); }

const char* first_fault() { return fault; }

void* new_tile(std::size_t bytes) {
  std::vector<char*>& spare = free_tiles[bytes];
  if (spare.empty()) {
    std::memcpy(arena + arena_used, &bytes, sizeof bytes);
    spare.push_back(arena + arena_used + kHeaderBytes);
    arena_used += (bytes / kHeaderBytes + 2) * kHeaderBytes;
  }
  char* tile = spare.back();
  spare.pop_back();
  return std::memset(tile, kPoison, bytes);
}

void free_tile(char* tile) {
  std::size_t bytes;
  std::memcpy(&bytes, tile - kHeaderBytes, sizeof bytes);
  free_tiles[bytes].push_back(tile);
}

char* checked_load(char* address) { return checked(address, Access::kLoad); }
char* checked_store(char* address) { return checked(address, Access::kStore); }

void copy_bytes(char* to, const char* from, std::int64_t bytes, bool /*is_volatile*/) {
  copy_checked(to, from, bytes);
}

void copy_strided(std::int64_t element, const Unranked* source, const Unranked* target) {
  const Strided &from = *source->memref, &to = *target->memref;
  const std::int64_t* sizes = from.sizes_then_strides;
  copy_axes(to.aligned + to.offset * element, from.aligned + from.offset * element, source->rank,
            element, sizes, to.sizes_then_strides + source->rank, sizes + source->rank);
}

}  // extern "C"
