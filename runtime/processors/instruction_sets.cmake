# Reads the table of instruction sets. OPSMITH_INSTRUCTION_SETS lists those of the target's
# processor, and OPSMITH_FLAGS_<name> has the compiler flags of each.

set(_opsmith_table "${CMAKE_CURRENT_LIST_DIR}/include/opsmith/instruction_sets.h")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${_opsmith_table}")
string(REPLACE "AMD64" "x86_64" _opsmith_processor "${CMAKE_SYSTEM_PROCESSOR}")
string(REPLACE "arm64" "aarch64" _opsmith_processor "${_opsmith_processor}")
set(_opsmith_row "row\\(([a-z0-9_]+), [a-z0-9_]+, (${_opsmith_processor}|any), \"([^\"]*)\"")

file(READ "${_opsmith_table}" _opsmith_rows)
string(REGEX MATCHALL "${_opsmith_row}" _opsmith_rows "${_opsmith_rows}")
set(OPSMITH_INSTRUCTION_SETS "")
foreach(_opsmith_found IN LISTS _opsmith_rows)
  string(REGEX MATCH "${_opsmith_row}" _opsmith_found "${_opsmith_found}")
  list(APPEND OPSMITH_INSTRUCTION_SETS "${CMAKE_MATCH_1}")
  string(REPLACE " " ";" "OPSMITH_FLAGS_${CMAKE_MATCH_1}" "${CMAKE_MATCH_3}")
endforeach()
