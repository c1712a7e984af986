# A user's project: it finds an installed clpool, or fetches it from CLPOOL_URL.
cmake_minimum_required(VERSION 4.4)
project(saxpy CXX)

if(CLPOOL_URL)
  include(FetchContent)
  FetchContent_Declare(clpool GIT_REPOSITORY ${CLPOOL_URL} GIT_TAG main)
  FetchContent_MakeAvailable(clpool)
else()
  find_package(clpool REQUIRED)
endif()

add_executable(saxpy saxpy.cpp)
target_link_libraries(saxpy PRIVATE clpool::clpool)
