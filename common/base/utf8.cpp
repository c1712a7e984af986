#include "common/base/utf8.hpp"

#include <iconv.h>

#include <algorithm>
#include <memory>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool {

void require_utf8(std::string_view text, const std::filesystem::path& file) {
  const std::unique_ptr<void, decltype(&::iconv_close)> checker(::iconv_open("UTF-8", "UTF-8"), ::iconv_close);
  // UTF-16 is full of NULs, and may be valid UTF-8 otherwise.
  std::string copy(text.substr(0, text.find('\0')));
  char* next = const_cast<char*>(text.data());
  char* to = copy.data();
  std::size_t left = copy.size();
  std::size_t room = copy.size();
  ::iconv(checker.get(), &next, &left, &to, &room);
  const auto valid = text.substr(0, copy.size() - left);
  if (valid.size() == text.size()) return;
  const auto line_ends = std::max(std::ranges::count(valid, '\n'), std::ranges::count(valid, '\r'));
  fail(ErrorKind::bad_input, "{}:{}: it is not UTF-8 text (byte {:#04x}); save it as UTF-8", printable(file.string()),
       line_ends + 1, static_cast<unsigned char>(text[valid.size()]));
}

}  // namespace clpool
