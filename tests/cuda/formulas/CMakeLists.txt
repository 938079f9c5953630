cmake_minimum_required(VERSION 3.24)
project(formulas LANGUAGES CXX)

set(OPSMITH_CUDA_ON_HOST ON)
# PTX, which any GPU can run.
set(CMAKE_CUDA_ARCHITECTURES 75)
include("${GENERATED}/opsmith.cmake")
opsmith_add_extension(formulas)
opsmith_add_cuda(formulas)
opsmith_install(formulas formulas)
install(FILES __init__.py DESTINATION formulas)
