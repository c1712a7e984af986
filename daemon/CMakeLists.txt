clpool_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(clpool_daemon STATIC ${sources})
clpool_expose(clpool_daemon daemon)
target_link_libraries(clpool_daemon PUBLIC clpool_worker)

add_executable(clpoold main.cpp)
target_link_libraries(clpoold PRIVATE clpool_daemon CLI11::CLI11)
install(TARGETS clpoold)

add_subdirectory(mdns)
