cmake_minimum_required(VERSION 3.24)
project(zoo LANGUAGES CXX)

include("${GENERATED}/opsmith.cmake")
opsmith_add_extension(zoo types.cpp keys.cpp structured.cpp fakes.cpp adopted.cpp)
target_compile_definitions(zoo PRIVATE ZOO_FROM_CMAKE)
target_include_directories(zoo PRIVATE .)
target_compile_options(zoo_glue PRIVATE -Wall -Werror)
# Each file costs seconds before its first line.
set_target_properties(zoo PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 12)
opsmith_install(zoo zoo)
install(FILES package/__init__.py package/fakes.py package/py.typed DESTINATION zoo)
