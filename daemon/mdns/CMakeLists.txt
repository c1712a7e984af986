pkg_check_modules(AVAHI REQUIRED IMPORTED_TARGET avahi-client)

clpool_helper_program(clpool-mdns main.cpp)
target_link_libraries(clpool-mdns PRIVATE clpool_common PkgConfig::AVAHI)
