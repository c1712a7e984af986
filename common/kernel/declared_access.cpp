#include "common/kernel/declared_access.hpp"

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "proto/kernel.pb.h"

namespace clpool {
namespace {

struct AccessDeclaration {
  std::string name;
  bool read = false;
  bool write = false;
};

AccessDeclaration parse_access_declaration(const std::string& text) {
  const auto equals = text.find('=');
  const std::string access = equals == std::string::npos ? "" : text.substr(equals + 1);
  if (equals == 0 || (access != "read" && access != "write" && access != "readwrite")) {
    fail(ErrorKind::usage, "\"{}\" is not an access declaration; write NAME=read, NAME=write or NAME=readwrite",
         printable(text));
  }
  return {text.substr(0, equals), access != "write", access != "read"};
}

const char* inferred_access_word(const wire::Parameter& parameter) {
  if (!parameter.may_write()) return "read";
  return parameter.may_read() ? "readwrite" : "write";
}

const char* inferred_access_phrase(const wire::Parameter& parameter) {
  if (parameter.may_read()) return parameter.may_write() ? "reads and writes" : "only reads";
  return parameter.may_write() ? "only writes" : "never touches";
}

std::string access_hint(const wire::Kernel& kernel, const wire::Parameter& parameter, const std::string& text,
                        const AccessDeclaration& declared) {
  const std::string found = fmt::format("kernel \"{}\" {} \"{}\"", printable(kernel.name()),
                                        inferred_access_phrase(parameter), printable(parameter.name()));
  if ((parameter.may_read() && !declared.read) || (parameter.may_write() && !declared.write)) {
    fail(ErrorKind::bad_access, "{} contradicts the code: {}; change the kernel, or declare {}={}", printable(text),
         found, printable(declared.name), inferred_access_word(parameter));
  }
  const bool same = parameter.may_read() == declared.read && parameter.may_write() == declared.write;
  return fmt::format("{} is {}: clpool infers that {}", printable(text), same ? "redundant" : "wider than needed",
                     found);
}

}  // namespace

std::vector<std::string> check_declared_access(std::span<const wire::Kernel* const> kernels,
                                               std::span<const std::string> declarations) {
  std::vector<std::string> hints;
  for (const std::string& text : declarations) {
    const AccessDeclaration declared = parse_access_declaration(text);
    const std::size_t earlier_hints = hints.size();
    std::vector<std::string> buffers;
    for (const wire::Kernel* kernel : kernels) {
      for (const wire::Parameter& parameter : kernel->parameters()) {
        if (parameter.space() != wire::Parameter::GLOBAL && parameter.space() != wire::Parameter::CONSTANT) continue;
        const bool qualified = declared.name.find('.') != std::string::npos;
        buffers.push_back(qualified ? kernel->name() + "." + parameter.name() : parameter.name());
        if (buffers.back() == declared.name) hints.push_back(access_hint(*kernel, parameter, text, declared));
      }
    }
    if (hints.size() == earlier_hints) {
      fail(ErrorKind::bad_argument, "no kernel here has a buffer parameter \"{}\"{}", printable(declared.name),
           suggestion(declared.name, buffers));
    }
  }
  return hints;
}

}  // namespace clpool
