cmake_minimum_required(VERSION 3.24)
project(qops LANGUAGES CXX)

# `csrc` and `generated` are links to the top of the repository.
include(generated/opsmith.cmake)

file(GLOB_RECURSE OPS CONFIGURE_DEPENDS csrc/ops/*.cpp)
include(csrc/kernels/sources.cmake)

opsmith_add_extension(qops ${OPS} ${KERNELS})
target_include_directories(qops PRIVATE csrc)
target_compile_options(qops PRIVATE ${KERNEL_OPTIONS})
# Handwritten files reuse private names, so only generated ones can share a unity build.
set_target_properties(qops PROPERTIES UNITY_BUILD OFF)
include(csrc/cuda/cuda.cmake)
opsmith_install(qops qops)
include(sanitize.cmake)
