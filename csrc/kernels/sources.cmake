# Sets KERNELS to the torch-free sources for the target's processor, and gives each
# instruction set's folder its flags. The package and the kernels' own tests share it.

file(GLOB KERNELS CONFIGURE_DEPENDS "${CMAKE_CURRENT_LIST_DIR}/*.cpp")

function(qops_add_kernels folder)
  file(GLOB sources CONFIGURE_DEPENDS "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${folder}/*.cpp")
  set_source_files_properties(${sources} PROPERTIES COMPILE_OPTIONS "${ARGN}")
  set(KERNELS ${KERNELS} ${sources} PARENT_SCOPE)
endfunction()

foreach(folder embedding gemm pool portable rnn)
  qops_add_kernels(${folder})
endforeach()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  qops_add_kernels(avx2 -mavx2 -mfma -mf16c)
  qops_add_kernels(avx_vnni -mavx2 -mavxvnni)
  qops_add_kernels(avx512_vnni -mavx512f -mavx512bw -mavx512vnni)
  # Interleaving the gates' long chains of operations makes them a quarter faster.
  set_property(SOURCE "${CMAKE_CURRENT_LIST_DIR}/avx2/gates.cpp" APPEND PROPERTY
    COMPILE_OPTIONS "$<$<CXX_COMPILER_ID:GNU>:-fschedule-insns>"
    "$<$<CXX_COMPILER_ID:GNU>:-fsched-pressure>")
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  qops_add_kernels(neon_dot -march=armv8.2-a+dotprod)
endif()

# A fused multiply-add rounds once, so letting the compiler choose where to use one
# would make results differ between instruction sets.
set(KERNEL_OPTIONS -ffp-contract=off -Wall -Wextra)
