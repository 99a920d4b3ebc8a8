cmake_minimum_required(VERSION 3.18)
project(driving_ops_common_tests LANGUAGES CXX)

include(../../shared_cmake/DrivingOps.cmake)
find_package(Threads REQUIRED)
enable_testing()

file(GLOB sources CONFIGURE_DEPENDS test_*.cpp)
foreach(instruction_set IN LISTS DRIVING_OPS_INSTRUCTION_SETS)
  add_executable(tests_${instruction_set} main.cpp ${sources})
  driving_ops_configure(tests_${instruction_set} ${instruction_set})
  target_link_libraries(tests_${instruction_set} PRIVATE Threads::Threads)
  add_test(NAME ${instruction_set} COMMAND tests_${instruction_set})
endforeach()

add_executable(mirror mirror.cpp)
driving_ops_configure(mirror baseline)
target_link_libraries(mirror PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
