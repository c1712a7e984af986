clpool_sources(sources .)
add_library(clpool_common STATIC ${sources})
clpool_expose(clpool_common common)
target_include_directories(clpool_common PUBLIC include)
target_include_directories(clpool_common SYSTEM PUBLIC ${ASIO_INCLUDE_DIR})
target_compile_definitions(clpool_common PRIVATE CLPOOL_VERSION="${PROJECT_VERSION}")
target_link_libraries(clpool_common
  PUBLIC clpool_proto fmt::fmt Threads::Threads
  PRIVATE OpenSSL::SSL SQLite3::SQLite3 tomlplusplus::tomlplusplus ${ZSTD_LIBRARY})
