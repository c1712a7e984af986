find_package(OpenCL REQUIRED)

# The driver sees libclpool as any other program does. The loader opens it, so it links no OpenCL library.
clpool_sources(sources .)
add_library(clpool_icd MODULE ${sources})
set_target_properties(clpool_icd PROPERTIES OUTPUT_NAME clpool-icd INSTALL_RPATH $ORIGIN)
clpool_expose(clpool_icd coordinator/icd)
target_include_directories(clpool_icd SYSTEM PRIVATE ${OpenCL_INCLUDE_DIRS})
target_compile_definitions(clpool_icd PRIVATE CLPOOL_DRIVER_VERSION="${PROJECT_VERSION}")
target_link_libraries(clpool_icd PRIVATE clpool Threads::Threads ${CMAKE_DL_LIBS})
# By the soname, copies of the driver in one process find the first among them.
target_link_options(clpool_icd PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-z,nodelete LINKER:--no-undefined
  LINKER:-soname,libclpool-icd.so)

# Nothing goes into /etc/OpenCL: only `clpool exec` leads a program here.
install(TARGETS clpool_icd LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
