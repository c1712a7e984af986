find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)

clpool_sources(sources .)
add_executable(clpool_cli ${sources})
set_target_properties(clpool_cli PROPERTIES OUTPUT_NAME clpool)
target_link_libraries(clpool_cli PRIVATE
  clpool_coordinator CLI11::CLI11 nlohmann_json::nlohmann_json PNG::PNG tomlplusplus::tomlplusplus)
set_source_files_properties(exec.cpp PROPERTIES COMPILE_DEFINITIONS CLPOOL_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}")
install(TARGETS clpool_cli)
