#include <fmt/format.h>

#include <algorithm>
#include <clpool/arguments.hpp>
#include <ostream>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/model/scalars.hpp"

namespace clpool {
namespace {

struct ValueText {
  std::string operator()(std::nullptr_t) const { return "null"; }
  std::string operator()(const Number& number) const { return number_text(number); }
  std::string operator()(const Numbers& numbers) const {
    std::vector<std::string> parts(numbers.size());
    std::ranges::transform(numbers, parts.begin(), *this);
    return fmt::format("{{{}}}", fmt::join(parts, ", "));
  }
  std::string operator()(const RawBuffer& buffer) const {
    return fmt::format("\"{}\"[{} bytes{}]", buffer.name(), buffer.size_bytes(),
                       buffer.offset_bytes() > 0 ? fmt::format(" at {}", buffer.offset_bytes()) : "");
  }
  std::string operator()(const Image& image) const {
    return fmt::format("\"{}\"[{}]", image.name(), to_string(image.shape()));
  }
  std::string operator()(const Sampler& sampler) const { return fmt::format("sampler[{:#x}]", sampler.flags()); }
  std::string operator()(const Window& window) const {
    return fmt::format("{} as bytes from {} of {}", (*this)(window.part), window.begin, window.whole);
  }
  std::string operator()(const Local& local) const { return fmt::format("local[{}]", local.elements); }
  std::string operator()(const LocalBytes& local) const { return fmt::format("local[{} bytes]", local.bytes); }
  std::string operator()(const RawValue& value) const { return fmt::format("raw[{}]", hex(value.bytes)); }
  std::string operator()(const TextValue& value) const { return printable(value.text); }
};

}  // namespace

Arguments& Arguments::add(Value value) {
  list_.emplace_back(std::string(), std::move(value));
  return *this;
}

Arguments& Arguments::set(const std::string& name, Value value) {
  const auto found = std::ranges::find(list_, name, &Argument::name);
  if (found == list_.end()) {
    list_.emplace_back(name, std::move(value));
  } else {
    found->value = std::move(value);
  }
  return *this;
}

Arguments& Arguments::set(std::size_t position, Value value) {
  if (position >= list_.size())
    fail(ErrorKind::bad_argument, "there are {} arguments, so none at position {}", list_.size(), position);
  list_[position].value = std::move(value);
  return *this;
}

std::string to_string(const Arguments& arguments) {
  std::vector<std::string> parts;
  for (const Argument& argument : arguments.list()) {
    parts.push_back((argument.name.empty() ? "" : printable(argument.name) + " = ") +
                    std::visit(ValueText{}, argument.value.held()));
  }
  return fmt::format("({})", fmt::join(parts, ", "));
}

std::ostream& operator<<(std::ostream& stream, const Arguments& arguments) { return stream << to_string(arguments); }

}  // namespace clpool
