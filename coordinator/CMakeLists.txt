clpool_sources(sources client model pool schedule trace)
add_library(clpool_coordinator STATIC ${sources})
clpool_expose(clpool_coordinator coordinator)
target_include_directories(clpool_coordinator PUBLIC include)
target_link_libraries(clpool_coordinator PUBLIC clpool_common)

# libclpool: the layers above in one shared library, whose users need only its headers.
add_library(clpool SHARED $<TARGET_OBJECTS:clpool_coordinator> guest/guest.cpp)
add_library(clpool::clpool ALIAS clpool)
set_target_properties(clpool PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
target_compile_features(clpool PUBLIC cxx_std_20)
target_include_directories(clpool PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/common/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# It has a hidden OpenSSL of its own. One that it shared with the program would share its error queues and settings too,
# and could be cleaned up before the program's last call. pkg-config knows what the archives need in turn.
find_package(PkgConfig REQUIRED)
pkg_check_modules(own_openssl REQUIRED libssl)
cmake_path(GET OPENSSL_SSL_LIBRARY PARENT_PATH openssl_folder)
find_library(OPENSSL_SSL_ARCHIVE libssl.a HINTS ${openssl_folder} REQUIRED)
find_library(OPENSSL_CRYPTO_ARCHIVE libcrypto.a HINTS ${openssl_folder} REQUIRED)
list(REMOVE_ITEM own_openssl_STATIC_LIBRARIES ssl crypto)
target_include_directories(clpool SYSTEM PRIVATE ${OPENSSL_INCLUDE_DIR})
target_link_libraries(clpool PRIVATE
  clpool_coordinator clpool_common ${OPENSSL_SSL_ARCHIVE} ${OPENSSL_CRYPTO_ARCHIVE} ${own_openssl_STATIC_LIBRARIES})
target_link_options(clpool PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-Bsymbolic-functions LINKER:-z,nodelete
  LINKER:--as-needed LINKER:--wrap=__cxa_atexit)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/clpool)
write_basic_package_version_file(clpoolConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS clpool EXPORT clpool)
install(EXPORT clpool NAMESPACE clpool:: FILE clpoolConfig.cmake DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/clpoolConfigVersion.cmake DESTINATION ${package_folder})
install(DIRECTORY include/ ${PROJECT_SOURCE_DIR}/common/include/ TYPE INCLUDE)

if(CLPOOL_TOOLS)
  add_subdirectory(icd)
  add_subdirectory(cli)
endif()
