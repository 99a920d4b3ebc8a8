cmake_minimum_required(VERSION 3.18)
project(driving_ops_voxelize LANGUAGES CXX)

include(shared_cmake/DrivingOps.cmake)
# The headers take longer to parse than most of these sources take to compile.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/*.cpp)
driving_ops_kernels(${sources})
