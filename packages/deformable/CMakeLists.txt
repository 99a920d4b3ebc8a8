cmake_minimum_required(VERSION 3.18)
project(driving_ops_deformable LANGUAGES CXX)

# Parsing the intrinsics header costs more than most of these files.
set(CMAKE_UNITY_BUILD ON)

include(shared_cmake/DrivingOps.cmake)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/*.cpp)
driving_ops_kernels(${sources})
