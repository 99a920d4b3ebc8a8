// Every instruction that has a model, by its name in Huawei's library after `llvm.hivm.`.
//
// The comments name the pages of the Ascend C API reference, for the Atlas A2 series, that each was
// written from: those that start with `asc_` are in its C API, and the others in its basic API.
// docs/contributing/simulator.md links to it, and lists where the model goes beyond it.
#pragma once

#include <map>
#include <string>

#include "arithmetic.h"
#include "control.h"
#include "copies.h"
#include "rearranging.h"
#include "reductions.h"
#include "selection.h"

using Model = Register (*)(Core&, const Operands&);

template <auto model>
Register no_result(Core& core, const Operands& given) {
  model(core, given);
  return 0;
}

class InstructionSet {
 public:
  InstructionSet() {
    add_control();
    add_copies();
    add_lanes_of<u16>("b16", {"u16", "s16", "f16", "bf16"});
    add_lanes_of<u32>("b32", {"u32", "s32", "f32"});
    add_arithmetic<s16>("s16");
    add_arithmetic<s32>("s32");
    add_floats<f16, u16>("f16");
    add_floats<f32, u32>("f32");
    add_integers();
    add_conversions();
  }

  Model find(const std::string& name) const {
    const auto found = models_.find(name);
    if (found == models_.end()) fail("no model of this instruction");
    return found->second;
  }

 private:
  template <auto model>
  void define(const std::string& name) {
    models_[name] = no_result<model>;
  }

  void add_control() {
    define<set_flag>("SET.FLAG.IMM");           // SetFlag/WaitFlag
    define<wait_flag>("WAIT.FLAG.IMM");         // SetFlag/WaitFlag
    define<barrier>("BARRIER");                 // PipeBarrier
    define<set_mask>("MOVEMASK");               // asc_set_vector_mask
    define<set_control>("SET.CTRL");            // asc_set_ctrl
    define<trap>("TRAP");                       // Trap
    models_["GET.CTRL"] = get_control;          // asc_get_ctrl
    models_["SBITSET0"] = clear_bit;            // asc_clear_nthbit
    models_["SBITSET1"] = set_bit;              // asc_set_nthbit
    models_["GET.BLOCK.IDX"] = get_program;     // asc_get_block_idx
    models_["GET.MAX.MIN.CNT"] = read_extreme;  // asc_get_reduce_max_cnt
    define<set_compare_mask>("SET.CMPMASK");    // SetCmpMask
    define<set_addresses>("MOVEVA");            // asc_transto5hd
    define<set_padding>("SET.MOV.PAD.VAL");     // asc_set_copy_pad_val
  }

  void add_copies() {
    define<copy_in<u8>>("MOV.OUT.TO.UB.ALIGN.b8.V220");  // DataCopyPad, GM to UB
    define<copy_in<u16>>("MOV.OUT.TO.UB.ALIGN.b16.V220");
    define<copy_in<u32>>("MOV.OUT.TO.UB.ALIGN.b32.V220");
    define<copy_out<u8>>("MOV.UB.TO.OUT.ALIGN.b8.V220");  // DataCopyPad, UB to GM
    define<copy_out<u16>>("MOV.UB.TO.OUT.ALIGN.b16.V220");
    define<copy_out<u32>>("MOV.UB.TO.OUT.ALIGN.b32.V220");
    define<copy_within_buffer>("MOV.UB.TO.UB.v220");  // asc_copy_ub2ub
    define<gather_words>("VGATHER.b32");              // asc_gather
    define<transpose_blocks<u8>>("S.VNCHWCONV.b8");   // asc_transto5hd
  }

  // `types` are those of this width, the unsigned one first.
  template <class T>
  void add_lanes_of(const std::string& width, std::initializer_list<std::string> types) {
    for (const std::string& type : types) define<duplicate<T>>("MOVEV." + type);  // asc_duplicate
    define<copy_lanes<T>>("VCOPY." + *types.begin());     // Copy, with a mask
    define<broadcast_to_blocks<T>>("VBRCB." + width);     // asc_brcb
    define<keep_by_pattern<T>>("VREDUCEv2." + width);     // GatherMask
    define<transpose_blocks<T>>("S.VNCHWCONV." + width);  // asc_transto5hd
  }

  template <class T>
  void add_arithmetic(const std::string& type) {
    define<binary<T, add>>("VADD." + type);               // asc_add
    define<binary<T, subtract>>("VSUB." + type);          // asc_sub
    define<binary<T, multiply>>("VMUL." + type);          // asc_mul
    define<binary<T, greater_of>>("VMAX." + type);        // asc_max
    define<binary<T, lesser_of>>("VMIN." + type);         // asc_min
    define<with_scalar<T, add>>("VADDS." + type);         // asc_add_scalar
    define<with_scalar<T, multiply>>("VMULS." + type);    // asc_mul_scalar
    define<with_scalar<T, greater_of>>("VMAXS." + type);  // asc_max_scalar
    define<with_scalar<T, lesser_of>>("VMINS." + type);   // asc_min_scalar
  }

  template <class T, auto& holds>
  void add_comparison(const std::string& name) {
    define<compare<T, holds>>("VCMPV." + name);               // Compare
    define<compare_with_scalar<T, holds>>("VCMPVS." + name);  // Compares
  }

  template <class T, class Bits>
  void add_floats(const std::string& type) {
    add_arithmetic<T>(type);
    define<binary<T, divide>>("VDIV." + type);       // asc_div
    define<unary<T, magnitude>>("VABS." + type);     // asc_abs
    define<unary<T, square_root>>("VSQRT." + type);  // asc_sqrt
    add_comparison<T, equal>("EQ." + type);
    add_comparison<T, unequal>("NE." + type);
    add_comparison<T, less>("LT." + type);
    add_comparison<T, at_most>("LE." + type);
    add_comparison<T, greater>("GT." + type);
    add_comparison<T, at_least>("GE." + type);
    define<choose<Bits>>("VSEL." + type + ".1");      // Select, SetCmpMask
    define<add_pairs<T>>("VCPADD." + type);           // ReducePairElem
    define<reduce_blocks<T, add>>("VCGADD." + type);  // ReduceDataBlock
    define<reduce_blocks<T, greater_of>>("VCGMAX." + type);
    define<reduce_blocks<T, lesser_of>>("VCGMIN." + type);
    define<add_repeats<T>>("VCADD." + type + ".order");  // ReduceRepeat
    define<extreme_of_repeats<T, greater_of>>("VCMAX." + type + ".order.v220");
    define<extreme_of_repeats<T, lesser_of>>("VCMIN." + type + ".order.v220");
  }

  template <class T>
  void add_shifts(const std::string& type) {
    define<shift_left<T>>("VSHL." + type);   // asc_shiftleft
    define<shift_right<T>>("VSHR." + type);  // asc_shiftright
  }

  void add_integers() {
    for (const std::string type : {"s16", "u16"}) {
      define<binary<u16, both>>("VAND." + type);   // asc_and
      define<binary<u16, either>>("VOR." + type);  // asc_or
      define<unary<u16, invert>>("VNOT." + type);  // asc_not
    }
    add_shifts<s16>("s16");
    add_shifts<u16>("u16");
    add_shifts<s32>("s32");
    add_shifts<u32>("u32");
    add_comparison<s32, equal>("EQ.s32");
  }

  template <class From, class To, char... roundings>
  void add_conversion(const std::string& types) {
    const std::string name = "VCONV." + types;
    constexpr bool kWideInteger =
        sizeof(From) == 8 || (sizeof(To) == 8 && std::is_integral_v<From>);
    const std::string tail = kWideInteger ? ".1.v220" : ".v220";
    if constexpr (sizeof...(roundings) == 0) define<convert<From, To>>(name + tail);
    (define<convert<From, To, roundings>>(name + roundings + tail), ...);
  }

  // Cast
  void add_conversions() {
    add_conversion<s8, f16>("s82f16");
    add_conversion<u8, f16>("u82f16");
    add_conversion<f16, f32>("f162f32");
    add_conversion<bf16, f32>("bf162f32");
    add_conversion<s16, f32>("s162f32");
    add_conversion<s32, s16>("s322s16");
    add_conversion<s32, s64>("s322s64");
    add_conversion<s64, s32>("s642s32");
    add_conversion<f32, f16, 'r'>("f322f16");
    add_conversion<f32, bf16, 'r'>("f322bf16");
    add_conversion<s16, f16, 'r'>("s162f16");
    add_conversion<s32, f32, 'r', 'z'>("s322f32");
    add_conversion<s64, f32, 'r', 'z'>("s642f32");
    add_conversion<f16, s8, 'r', 'z'>("f162s8");
    add_conversion<f16, u8, 'r', 'z'>("f162u8");
    add_conversion<f16, s16, 'r', 'z'>("f162s16");
    add_conversion<f16, s32, 'r', 'z'>("f162s32");
    add_conversion<f32, s16, 'r', 'z'>("f322s16");
    add_conversion<f32, s32, 'r', 'z'>("f322s32");
    add_conversion<f32, s64, 'r', 'z'>("f322s64");
    add_conversion<f32, f32, 'r', 'a', 'f', 'c', 'z'>("f322f32");
  }

  std::map<std::string, Model> models_;
};
