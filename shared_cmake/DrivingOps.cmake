# driving_ops_kernels(<source>...): builds a package's CPU kernels.
#
# The sources are compiled once per instruction set, into kernels_<set>.so; the package loads the
# one that the processor runs. Whole libraries keep vector code free of per-function targets.

option(DRIVING_OPS_WERROR "Treat compiler warnings as errors" OFF)
option(DRIVING_OPS_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(_instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND _instruction_sets avx2 avx512)
endif()
set(DRIVING_OPS_INSTRUCTION_SETS "${_instruction_sets}" CACHE STRING "Instruction sets to build")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

get_filename_component(_driving_ops_root "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)

function(driving_ops_configure target instruction_set)
  target_include_directories(${target} PRIVATE "${_driving_ops_root}/common_csrc/include")
  target_compile_features(${target} PRIVATE cxx_std_17)
  # Without contraction every instruction set rounds alike and picks the same voxel.
  target_compile_options(${target} PRIVATE -ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow)
  if(instruction_set MATCHES "^avx")
    target_compile_options(${target} PRIVATE -mavx2 -mfma -mf16c -mbmi -mbmi2 -mpopcnt)
  endif()
  if(instruction_set STREQUAL "avx512")
    # 512-bit code lowers the clock of some processors, so only kernels that ask for it get it.
    target_compile_options(${target} PRIVATE
      -mavx512f -mavx512vl -mavx512bw -mavx512dq -mprefer-vector-width=256)
  endif()
  if(DRIVING_OPS_WERROR)
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(DRIVING_OPS_SANITIZE)
    set(sanitizers -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
    # Optimising instrumented code takes longer than it saves the tests.
    target_compile_options(${target} PRIVATE ${sanitizers} -O0 -g1)
    target_link_options(${target} PRIVATE ${sanitizers})
  endif()
endfunction()

function(driving_ops_kernels)
  foreach(instruction_set IN LISTS DRIVING_OPS_INSTRUCTION_SETS)
    set(target kernels_${instruction_set})
    add_library(${target} MODULE ${ARGN})
    driving_ops_configure(${target} ${instruction_set})
    set_target_properties(${target} PROPERTIES
      PREFIX "" SUFFIX ".so" CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
    if(CMAKE_SYSTEM_NAME STREQUAL "Linux")
      # Hidden visibility alone still exports the standard library's template instances.
      target_link_options(${target} PRIVATE
        "LINKER:--version-script=${_driving_ops_root}/shared_cmake/exports.map")
    endif()
    install(TARGETS ${target} LIBRARY DESTINATION .)
  endforeach()
endfunction()
