cmake_minimum_required(VERSION 3.18)
project(driving_ops_group_points LANGUAGES CXX)

include(shared_cmake/DrivingOps.cmake)
# Parsing the vector headers once, and not for each file, nearly halves the build.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/*.cpp)
driving_ops_kernels(${sources})
