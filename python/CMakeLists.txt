cmake_minimum_required(VERSION 3.24)
project(qops LANGUAGES CXX)

# torch has loaded its libraries before ours. A search path into its folder would only
# make CMake warn of torch's own libgomp.
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)

# `csrc` and `generated` are links to the top of the repository.
include(generated/opsmith.cmake)

file(GLOB_RECURSE OPS CONFIGURE_DEPENDS csrc/ops/*.cpp)
include(csrc/kernels/sources.cmake)

opsmith_add_extension(qops ${KERNELS})
target_include_directories(qops PRIVATE csrc)
# Loading torch's headers is most of an operator's compile time, so those with the same
# initial share it. An edit still recompiles only one group.
foreach(source IN LISTS OPSMITH_SOURCES)
  if(source MATCHES "/src/ops/([a-z])[^/]*$")
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ops_${CMAKE_MATCH_1})
  endif()
endforeach()
# Apart from the kernels, which have no use for torch's headers.
_opsmith_add_part(qops qops_ops ${OPS})
target_precompile_headers(qops_ops PRIVATE <ATen/core/Tensor.h> <ATen/Parallel.h>)
foreach(part qops qops_ops)
  target_compile_options(${part} PRIVATE ${KERNEL_OPTIONS})
  # Handwritten files reuse private names, so they cannot share a unity build.
  set_target_properties(${part} PROPERTIES UNITY_BUILD OFF)
endforeach()
include(csrc/cuda/cuda.cmake)
opsmith_install(qops qops)
include(sanitize.cmake)
