// Runs programs on the model. Python calls the first three functions, and kernels the others.

#include <csetjmp>
#include <optional>
#include <string>

#include "instruction_set.h"

namespace {

// One for each instruction that a kernel or a function of the library has.
struct Site {
  Model model;  // null until it first runs
  const char* instruction;
  const char* function;
};

const InstructionSet instructions;
Tensors tensors;
Counts counts;
std::optional<Core> core;
std::string fault;
std::jmp_buf program_end;

// A kernel's frames cannot pass an exception on, so a fault jumps past them.
template <class Step>
auto or_stop(const char* instruction, const char* function, Step step) {
  try {
    return step();
  } catch (const Fault& caught) {
    fault = caught.what + " (" + instruction + " in " + function + ")";
  }
  std::longjmp(program_end, 1);
}

}  // namespace

extern "C" {

void core_begin_launch(const std::uintptr_t* borders, int count, bool find_races) {
  tensors.begin_launch(borders, count, find_races);
  counts = {};
}

// Returns the program's first fault, or null.
const char* core_run(void (*kernel)(void**), void** arguments, int program) {
  tensors.begin_program(program);
  core.emplace(program, tensors, counts);
  if (setjmp(program_end)) return fault.c_str();
  kernel(arguments);
  or_stop("return", "the kernel", [] { core->pipes.require_no_flag_set(); });
  return nullptr;
}

void core_read_counts(Counts* into) { *into = counts; }

Register core_execute(Site* site, Register a, Register b, Register c, Register d, Register e) {
  return or_stop(site->instruction, site->function, [&] {
    if (!site->model) site->model = instructions.find(site->instruction);
    return site->model(*core, {a, b, c, d, e});
  });
}

// These return where on this machine a scalar of the chip's memories is.

const char* core_load_buffer(const char* function, Register address, Register bytes) {
  return or_stop("a scalar load", function, [&] {
    require_aligned(address, bytes);
    ++counts.buffer_scalars;
    core->pipes.start(kScalar);
    return core->buffer.read(kScalar, address, bytes);
  });
}

char* core_store_buffer(const char* function, Register address, Register bytes) {
  return or_stop("a scalar store", function, [&] {
    require_aligned(address, bytes);
    ++counts.buffer_scalars;
    core->pipes.start(kScalar);
    return core->buffer.write(kScalar, address, bytes);
  });
}

const char* core_load_global(const char* function, Register address, Register bytes,
                             bool through_cache) {
  return or_stop("a scalar load", function, [&] {
    require_aligned(address, bytes);
    ++counts.global_scalars;
    return core->global.load_scalar(address, bytes, through_cache);
  });
}

// The cache would write back a whole line, over what other cores have stored there.
char* core_store_global(const char* function, Register, Register) {
  return or_stop("a scalar store", function,
                 []() -> char* { fail("no model of a store to a tensor through the cache"); });
}

// LLVM calls this on a processor without bfloat16 instructions, and GCC's runtime has it only from
// release 13. The result is the low half of a float's register.
float __truncsfbf2(float value) {
  const u32 bits = bf16(value).bits;
  return value_at<float>(&bits);
}

}  // extern "C"
