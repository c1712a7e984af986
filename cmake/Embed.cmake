# Script behind clpool_embed: writes FILES into OUTPUT as the table that FUNCTION returns.
set(rows "")
foreach(path IN LISTS FILES)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND rows "      {\"${name}\", R\"clpool_embed(${text})clpool_embed\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"common/base/embedded.hpp\"
namespace clpool {
std::span<const EmbeddedFile> ${FUNCTION}() {
  static const EmbeddedFile files[] = {
${rows}  };
  return files;
}
}  // namespace clpool
")
