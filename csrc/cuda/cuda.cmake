# Adds this folder to the target qops, if the build can have CUDA.

file(GLOB_RECURSE CUDA_SOURCES CONFIGURE_DEPENDS
  "${CMAKE_CURRENT_LIST_DIR}/*.cpp" "${CMAKE_CURRENT_LIST_DIR}/*.cu")
opsmith_add_cuda(qops ${CUDA_SOURCES})
if(NOT OPSMITH_WITH_CUDA)
  return()
endif()
# nvcc only warns when a kernel calls a host function, and then leaves the call out.
target_compile_options(qops_cuda PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>"
  "$<$<COMPILE_LANGUAGE:CUDA>:-Werror=cross-execution-space-call>")
set_target_properties(qops_cuda PROPERTIES UNITY_BUILD OFF)

option(QOPS_COUNT_CUDNN_CALLS "For tests: export a count of cuDNN's calls" OFF)
if(QOPS_COUNT_CUDNN_CALLS)
  target_compile_definitions(qops_cuda PRIVATE QOPS_COUNT_CUDNN_CALLS)
endif()

# It must be the cuDNN that torch loads, which is usually a wheel beside it. The wheel
# has no library name without a version.
set(CUDNN_HINTS "${OPSMITH_TORCH_DIR}/../nvidia/cudnn" "${OPSMITH_TORCH_DIR}"
  ${CUDAToolkit_LIBRARY_ROOT})
find_path(CUDNN_INCLUDE_DIR cudnn.h HINTS ${CUDNN_HINTS} PATH_SUFFIXES include)
find_library(CUDNN_LIBRARY libcudnn.so.9 HINTS ${CUDNN_HINTS} PATH_SUFFIXES lib lib64)
if(CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY)
  target_include_directories(qops_cuda SYSTEM PRIVATE "${CUDNN_INCLUDE_DIR}")
  target_compile_definitions(qops_cuda PRIVATE QOPS_WITH_CUDNN)
  target_link_libraries(qops PRIVATE "${CUDNN_LIBRARY}")
else()
  message(WARNING "cuDNN 9 was not found, so qops uses only its own CUDA kernels.")
endif()
