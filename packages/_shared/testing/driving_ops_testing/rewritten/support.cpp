// What a rewritten kernel calls: memory for its tiles, and copies and accesses that are checked.

#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <unordered_map>
#include <vector>

namespace {

constexpr std::uintptr_t kArenaBytes = std::uintptr_t{1} << 32;
constexpr std::size_t kHeaderBytes = 64;  // holds a tile's size, and keeps the tile aligned
constexpr int kPoison = 0x7f;             // huge as an integer or a float, and NaN in float16

// Which programs, counted from 1, last touched a byte of a tensor.
struct History {
  std::uint8_t reader, writer;
  bool rewritten;  // by a program that had read it
};

struct Span {
  std::uintptr_t begin, end;
  std::vector<History> bytes;  // empty unless races are looked for
  bool holds(std::uintptr_t low, std::uintptr_t high) const { return begin <= low && high <= end; }
};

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
std::vector<Span> spans;
std::uint8_t program;
int faults;

enum Access { kLoad = 1, kStore = 2 };
constexpr int kRace = 4;

// Programs run one after another here. On a chip, one that reads a byte and writes it back can undo
// what another wrote between the two.
void record(History* bytes, std::int64_t count, Access access) {
  for (History* byte = bytes; byte != bytes + count; ++byte) {
    if (access == kLoad) {
      byte->reader = program;
      continue;
    }
    byte->rewritten |= byte->reader == program;
    if (byte->rewritten && byte->writer && byte->writer != program) faults |= kRace;
    byte->writer = program;
  }
}

bool allowed(const char* first, std::int64_t bytes, Access access) {
  const auto low = reinterpret_cast<std::uintptr_t>(first);
  for (Span& span : spans) {
    if (!span.holds(low, low + bytes)) continue;
    if (!span.bytes.empty()) record(&span.bytes[low - span.begin], bytes, access);
    return true;
  }
  faults |= access;
  return false;
}

void copy_checked(char* to, const char* from, std::int64_t bytes) {
  if (bytes > 0 && allowed(from, bytes, kLoad) && allowed(to, bytes, kStore)) {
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

// `borders` has the first address of each tensor, and the one after its last.
void begin_launch(const std::uintptr_t* borders, int tensors, bool find_races) {
  const auto base = reinterpret_cast<std::uintptr_t>(arena);
  spans.assign({{base, base + kArenaBytes, {}}});
  for (int tensor = 0; tensor < tensors; ++tensor) {
    const std::uintptr_t begin = borders[2 * tensor], end = borders[2 * tensor + 1];
    spans.push_back({begin, end, std::vector<History>(find_races ? end - begin : 0)});
  }
  arena_used = faults = 0;
  free_tiles.clear();
}

void begin_program(int id) { program = id + 1; }

// The kinds of `Access` that left the launch's tensors, and `kRace`.
int launch_faults() { return faults; }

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

char* checked_load(char* address) { return checked(address, kLoad); }
char* checked_store(char* address) { return checked(address, kStore); }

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
