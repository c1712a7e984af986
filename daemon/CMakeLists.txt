find_package(PkgConfig REQUIRED)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-pull prometheus-cpp-core)

clpool_sources(sources .)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(clpool_daemon STATIC ${sources})
clpool_expose(clpool_daemon daemon)
target_link_libraries(clpool_daemon PUBLIC clpool_worker PRIVATE PkgConfig::SYSTEMD PkgConfig::PROMETHEUS)

add_executable(clpoold main.cpp)
target_link_libraries(clpoold PRIVATE clpool_daemon CLI11::CLI11)
install(TARGETS clpoold)

add_subdirectory(mdns)
