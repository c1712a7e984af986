find_package(Catch2 REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(clpool_test_main STATIC support/main.cpp)
clpool_expose(clpool_test_main tests)
target_link_libraries(clpool_test_main PUBLIC Catch2::Catch2 rapidcheck)
target_compile_definitions(clpool_test_main PUBLIC CLPOOL_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

# Each folder of C++ tests is one program, build/tests/<folder>. Tests are not worth the optimiser's time.
function(clpool_test_program folder)
  clpool_sources(sources ${folder})
  if(NOT sources)
    return()
  endif()
  add_executable(test_${folder} ${sources})
  set_target_properties(test_${folder} PROPERTIES OUTPUT_NAME ${folder} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_compile_options(test_${folder} PRIVATE -O0)
  target_link_libraries(test_${folder} PRIVATE clpool_test_main ${ARGN})
endfunction()
target_compile_options(clpool_test_main PRIVATE -O0)

clpool_test_program(unit clpool_coordinator clpool_daemon)
