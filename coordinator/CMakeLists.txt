clpool_sources(sources client model pool)
add_library(clpool_coordinator STATIC ${sources})
clpool_expose(clpool_coordinator coordinator)
target_include_directories(clpool_coordinator PUBLIC include)
target_link_libraries(clpool_coordinator PUBLIC clpool_common)

if(CLPOOL_TOOLS)
  add_subdirectory(cli)
endif()
