file(GLOB schemas CONFIGURE_DEPENDS *.proto)
set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
set(sources "")
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  list(APPEND sources ${generated}/proto/${name}.pb.cc)
  list(APPEND headers ${generated}/proto/${name}.pb.h)
endforeach()
add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND protobuf::protoc -I${PROJECT_SOURCE_DIR} -I${Protobuf_INCLUDE_DIR} --cpp_out=${generated} ${schemas}
  DEPENDS ${schemas}
  VERBATIM)
add_custom_target(clpool_messages DEPENDS ${headers})
add_custom_target(clpool_generated DEPENDS clpool_messages)

add_library(clpool_proto STATIC ${sources})
add_dependencies(clpool_proto clpool_messages)
set_target_properties(clpool_proto PROPERTIES UNITY_BUILD OFF)
target_include_directories(clpool_proto SYSTEM PUBLIC ${generated})
target_link_libraries(clpool_proto PUBLIC protobuf::libprotobuf)
