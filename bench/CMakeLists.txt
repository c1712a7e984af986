find_package(OpenCL REQUIRED)

clpool_sources(sources workloads)
add_executable(bench_workloads ${sources})
clpool_expose(bench_workloads bench)
clpool_expose(bench_workloads common/base)
clpool_embed(bench_workloads shipped_kernel_files
  ${PROJECT_SOURCE_DIR}/kernels/saxpy.cl ${PROJECT_SOURCE_DIR}/kernels/jacobi.cl)
set_target_properties(bench_workloads PROPERTIES OUTPUT_NAME workloads RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(bench_workloads PRIVATE clpool OpenCL::OpenCL)

add_executable(bench_soak soak_client/main.cpp)
set_target_properties(bench_soak PROPERTIES OUTPUT_NAME soak_client RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
target_link_libraries(bench_soak PRIVATE clpool)
