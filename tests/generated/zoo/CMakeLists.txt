cmake_minimum_required(VERSION 3.24)
project(zoo LANGUAGES CXX)

include("${GENERATED}/opsmith.cmake")
opsmith_add_extension(zoo types.cpp keys.cpp structured.cpp fakes.cpp)
target_include_directories(zoo PRIVATE .)
target_compile_options(zoo_glue PRIVATE -Wall -Werror)
opsmith_install(zoo zoo)
install(FILES package/__init__.py package/fakes.py package/py.typed DESTINATION zoo)
