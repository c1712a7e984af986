# The kernel compiler stays as it is, since it limits its own memory to less than a sanitizer reserves.
set(CLPOOL_SANITIZE "" CACHE STRING "address (with undefined behaviour and libFuzzer's coverage) or thread; needs Clang")
set(CLPOOL_PLAIN_COMPILER ${PROJECT_SOURCE_DIR}/build/lib/clpool/clpool-compiler
    CACHE FILEPATH "The kernel compiler that a sanitized build copies")

if(CLPOOL_SANITIZE STREQUAL address)
  set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
elseif(CLPOOL_SANITIZE STREQUAL thread)
  set(sanitizers -fsanitize=thread)
elseif(CLPOOL_SANITIZE)
  message(FATAL_ERROR "CLPOOL_SANITIZE is address or thread, and not ${CLPOOL_SANITIZE}")
endif()
if(CLPOOL_SANITIZE)
  add_compile_options(${sanitizers} -O1 -gline-tables-only -fno-omit-frame-pointer)
  add_link_options(${sanitizers})
endif()
