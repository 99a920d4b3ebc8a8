cmake_minimum_required(VERSION 3.18)
project(driving_ops_bev_pool LANGUAGES CXX)

include(shared_cmake/DrivingOps.cmake)
# The sources share most of their templates, so one unit an instruction set builds fastest.
set(CMAKE_UNITY_BUILD ON)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS csrc/*.cpp)
driving_ops_kernels(${sources})
