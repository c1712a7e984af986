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
add_dependencies(test_unit clpoold clpool-compiler clpool-executor)
clpool_test_program(allowlist clpool_coordinator clpool_worker)
add_dependencies(test_allowlist clpool_cli clpoold clpool-compiler clpool-executor)

find_package(OpenCL REQUIRED)
add_library(clpool_kernel_rig STATIC support/kernel_rig.cpp)
target_compile_options(clpool_kernel_rig PRIVATE -O0)
target_link_libraries(clpool_kernel_rig PUBLIC clpool_common PRIVATE OpenCL::OpenCL)
clpool_expose(clpool_kernel_rig worker)
clpool_expose(clpool_kernel_rig tests)
add_dependencies(clpool_kernel_rig clpool-compiler)
clpool_test_program(compiler clpool_kernel_rig)
clpool_test_program(footprint clpool_kernel_rig)
add_subdirectory(${PROJECT_SOURCE_DIR}/bench/safety ${PROJECT_BINARY_DIR}/bench/safety_build)

# As a user's program would be: on the shared library and its public headers alone.
clpool_test_program(library clpool)
target_include_directories(test_library SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
add_dependencies(test_library clpoold clpool-compiler clpool-executor)

add_executable(data_client support/data_client.cpp)
set_target_properties(data_client PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(data_client PRIVATE clpool)

foreach(preloaded kill_at_write two_drivers vendor_queries)
  add_library(${preloaded} MODULE support/${preloaded}.cpp)
  set_target_properties(${preloaded} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
endforeach()

add_library(faulty_driver MODULE support/faulty_driver.cpp)
set_target_properties(faulty_driver PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

# Built here too, so that it is linted.
add_executable(consumer_saxpy consumer/saxpy.cpp)
set_target_properties(consumer_saxpy PROPERTIES EXCLUDE_FROM_ALL ON)
target_link_libraries(consumer_saxpy PRIVATE clpool)

# It needs a pool, so test_opencl_driver.py runs it.
clpool_test_program(opencl OpenCL::OpenCL)
add_dependencies(test_opencl clpool_icd)
add_executable(opencl_host support/opencl_host.cpp)
set_target_properties(opencl_host PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(opencl_host PRIVATE OpenCL::OpenCL OpenSSL::Crypto Threads::Threads)

# The fuzz targets: a short seeded run among the tests, and libFuzzer's own program for `./dev fuzz`.
clpool_test_program(fuzz clpool_formats)
set_target_properties(test_fuzz PROPERTIES UNITY_BUILD ON)
if(CLPOOL_SANITIZE STREQUAL address)
  add_executable(fuzzer fuzz/frames.cpp fuzz/fragments.cpp fuzz/files.cpp fuzz/libfuzzer.cpp)
  set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  clpool_expose(fuzzer tests)
  target_link_libraries(fuzzer PRIVATE clpool_formats)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer -static-libsan)
endif()
