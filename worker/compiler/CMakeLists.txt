find_path(CLANG_INCLUDE_DIR clang/AST/ASTContext.h HINTS /usr/lib/llvm-16/include REQUIRED)
cmake_path(GET CLANG_INCLUDE_DIR PARENT_PATH llvm_root)
find_library(CLANG_LIBRARY NAMES libclang-cpp.so.16 HINTS ${llvm_root}/lib ${llvm_root}/lib64 REQUIRED)
find_library(LLVM_LIBRARY NAMES LLVM-16 HINTS ${llvm_root}/lib ${llvm_root}/lib64 REQUIRED)
find_file(OPENCL_C_BASE opencl-c-base.h HINTS ${llvm_root}/lib/clang/16/include REQUIRED)

clpool_sources(sources .)
clpool_helper_program(clpool-compiler ${sources})
clpool_embed(clpool-compiler compiler_texts ${OPENCL_C_BASE} ${CMAKE_CURRENT_SOURCE_DIR}/frontend/prelude.cl
             ${CMAKE_CURRENT_SOURCE_DIR}/rewrite/runtime.cl ${CMAKE_CURRENT_SOURCE_DIR}/rewrite/images.cl
             ${CMAKE_CURRENT_SOURCE_DIR}/doubles/f64_arithmetic.cl ${CMAKE_CURRENT_SOURCE_DIR}/doubles/f64_constants.cl
             ${CMAKE_CURRENT_SOURCE_DIR}/doubles/f64_functions.cl)
clpool_expose(clpool-compiler worker)
target_include_directories(clpool-compiler SYSTEM PRIVATE ${CLANG_INCLUDE_DIR})
target_link_libraries(clpool-compiler PRIVATE clpool_sandbox ${CLANG_LIBRARY} ${LLVM_LIBRARY})
# LLVM 16's headers are not valid C++23: they use a unique_ptr to a type that is not complete yet.
set_target_properties(clpool-compiler PROPERTIES CXX_STANDARD 20)
# The program's time goes to Clang's library, and the build's to Clang's headers.
target_compile_options(clpool-compiler PRIVATE -Og)
target_precompile_headers(clpool-compiler PRIVATE
  <clang/AST/ASTContext.h> <clang/AST/Attr.h> <clang/AST/Expr.h> <clang/AST/RecordLayout.h>
  <clang/Basic/SourceManager.h> <fmt/format.h> <google/protobuf/message.h> <map> <set>)
