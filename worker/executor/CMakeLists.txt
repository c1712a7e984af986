find_package(OpenCL REQUIRED)

clpool_sources(sources .)
clpool_helper_program(clpool-executor ${sources})
target_link_libraries(clpool-executor PRIVATE clpool_worker OpenCL::OpenCL)
# Its OpenCL loader opens clpool's driver too, if someone has registered that.
set_target_properties(clpool-executor PROPERTIES CLPOOL_OWN_PROTOBUF ON)
