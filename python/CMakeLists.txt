cmake_minimum_required(VERSION 3.24)
project(qops LANGUAGES CXX)

# `csrc` and `generated` are links to the top of the repository.
include(generated/opsmith.cmake)

file(GLOB_RECURSE OPS CONFIGURE_DEPENDS csrc/ops/*.cpp)
file(GLOB_RECURSE KERNELS CONFIGURE_DEPENDS csrc/kernels/*.cpp)
file(GLOB_RECURSE AVX2_KERNELS CONFIGURE_DEPENDS csrc/kernels/avx2/*.cpp)
file(GLOB_RECURSE VNNI_KERNELS CONFIGURE_DEPENDS csrc/kernels/avx512_vnni/*.cpp)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(${AVX2_KERNELS} PROPERTIES
    COMPILE_OPTIONS "-mavx2;-mfma;-mf16c")
  set_source_files_properties(${VNNI_KERNELS} PROPERTIES
    COMPILE_OPTIONS "-mavx512f;-mavx512vnni")
else()
  list(REMOVE_ITEM KERNELS ${AVX2_KERNELS} ${VNNI_KERNELS})
endif()

opsmith_add_extension(qops ${OPS} ${KERNELS})
target_include_directories(qops PRIVATE csrc)
# A fused multiply-add rounds once, so letting the compiler choose where to use one
# would make results differ between instruction sets.
target_compile_options(qops PRIVATE -ffp-contract=off -Wall -Wextra)
opsmith_install(qops qops)
