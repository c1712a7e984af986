find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)

clpool_sources(sources .)

# What reads and writes the user's files. The fuzz targets link it too.
set(formats ${sources})
list(FILTER formats INCLUDE REGEX "/(arrays/[^/]+|job_file|words)\\.cpp$")
add_library(clpool_formats STATIC ${formats})
target_link_libraries(clpool_formats PUBLIC clpool_coordinator PRIVATE PNG::PNG tomlplusplus::tomlplusplus)

list(REMOVE_ITEM sources ${formats})
add_executable(clpool_cli ${sources})
set_target_properties(clpool_cli PROPERTIES OUTPUT_NAME clpool)
target_link_libraries(clpool_cli PRIVATE clpool_formats CLI11::CLI11 nlohmann_json::nlohmann_json)
set_source_files_properties(exec.cpp PROPERTIES COMPILE_DEFINITIONS CLPOOL_LIBRARY_FOLDER="${CMAKE_INSTALL_LIBDIR}")
install(TARGETS clpool_cli)
