file(GLOB schemas CONFIGURE_DEPENDS *.proto)
# Protobuf registers a schema by its path for the whole process, so ours must not be one that a user's program might have.
set(import_paths -Iclpool/proto=${CMAKE_CURRENT_SOURCE_DIR} -I${Protobuf_INCLUDE_DIR})
set(output_root ${PROJECT_BINARY_DIR}/generated)
set(generated ${output_root}/clpool)
file(MAKE_DIRECTORY ${generated})
set(sources "")
foreach(schema IN LISTS schemas)
  cmake_path(GET schema STEM name)
  list(APPEND sources ${generated}/proto/${name}.pb.cc)
  list(APPEND headers ${generated}/proto/${name}.pb.h)
endforeach()
add_custom_command(
  OUTPUT ${sources} ${headers}
  COMMAND protobuf::protoc ${import_paths} --cpp_out=${output_root} ${schemas}
  DEPENDS ${schemas}
  VERBATIM)
add_custom_target(clpool_messages DEPENDS ${headers})

add_executable(clpool_range_rules generator/range_rules.cpp ${generated}/proto/rules.pb.cc ${generated}/proto/image.pb.cc)
add_dependencies(clpool_range_rules clpool_messages)
set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_target_properties(clpool_range_rules PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(clpool_range_rules SYSTEM PRIVATE ${generated} ${output_root})
target_link_libraries(clpool_range_rules PRIVATE protobuf::libprotobuf fmt::fmt)
add_custom_command(
  OUTPUT ${generated}/proto/range_rules.h
  COMMAND protobuf::protoc ${import_paths} -ocommands.desc
          ${CMAKE_CURRENT_SOURCE_DIR}/commands.proto
  COMMAND clpool_range_rules commands.desc ${generated}/proto/range_rules.h
  DEPENDS commands.proto image.proto rules.proto clpool_range_rules
  VERBATIM)
add_custom_target(clpool_generated DEPENDS ${generated}/proto/range_rules.h)

add_library(clpool_proto STATIC ${sources})
add_dependencies(clpool_proto clpool_generated)
target_include_directories(clpool_proto SYSTEM PUBLIC ${generated} ${output_root})
# The shared protobuf aborts when a schema is registered twice, so a program that may load libclpool links its own.
find_library(PROTOBUF_ARCHIVE libprotobuf.a REQUIRED)
target_link_libraries(clpool_proto PUBLIC
  $<IF:$<BOOL:$<TARGET_PROPERTY:CLPOOL_OWN_PROTOBUF>>,${PROTOBUF_ARCHIVE},protobuf::libprotobuf>)
