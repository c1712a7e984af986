find_package(OpenCL REQUIRED)

clpool_sources(sources .)
clpool_helper_program(clpool-executor ${sources})
target_link_libraries(clpool-executor PRIVATE clpool_worker OpenCL::OpenCL)
