// Repeats kernel calls sent on standard input, so that a build for another processor can be
// compared with the host's under an emulator. The other side is driving_ops_testing/mirror.py.
//
//   request: kernel name, packed call, then the block that each tensor argument spans
//   reply:   the kernel's return value, then those blocks again
// A block is its length as an int64 and its bytes.
#include <dlfcn.h>

#include <cstdio>
#include <string>

#include "driving_ops/entry.h"
#include "testing.h"

using namespace driving_ops;

static bool read_block(Buffer<char>& block) {
  int64_t size;
  if (std::fread(&size, sizeof size, 1, stdin) != 1) return false;
  block = Buffer<char>(size);
  return std::fread(block.data(), 1, size, stdin) == static_cast<size_t>(size);
}

int main(int, char** arguments) {
  void* library = dlopen(arguments[1], RTLD_NOW);
  if (!library) return std::fputs(dlerror(), stderr), 1;

  for (Buffer<char> name, call; read_block(name) && read_block(call);) {
    auto* header = reinterpret_cast<CallHeader*>(call.data());
    header->threads = team_of(header->threads.count);
    std::vector<Buffer<char>> blocks;
    for (int64_t index = 0; index < header->argument_count; ++index) {
      Tensor& tensor = reinterpret_cast<Tensor*>(header + 1)[index];
      if (tensor.kind < Kind::f16) continue;
      if (!read_block(blocks.emplace_back())) return 1;
      tensor.address = blocks.back().data();
    }
    const std::string symbol = "driving_ops_" + std::string(name.data(), name.size());
    const auto entry = bit_cast<int64_t (*)(const CallHeader*)>(dlsym(library, symbol.c_str()));
    const int64_t result = entry(header);
    std::fwrite(&result, sizeof result, 1, stdout);
    for (const Buffer<char>& block : blocks) std::fwrite(block.data(), 1, block.size(), stdout);
    std::fflush(stdout);
  }
}
