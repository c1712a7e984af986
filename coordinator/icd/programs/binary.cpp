// A program's binary is "clpool program VERSION TYPE ", a body, and the source's digest. The body is the source with
// its includes, so that a cached binary can be published to a worker that has never seen it. In version 1, an
// executable has no body.

#include <sstream>

#include "coordinator/icd/programs/program.hpp"

namespace clpool::icd {
namespace {

constexpr std::size_t digest_digits = 64;

std::string binary_head(int version, cl_program_binary_type type) {
  return "clpool program " + std::to_string(version) + ' ' + std::to_string(type) + ' ';
}

/// Version 1 has fields that end in a zero byte. T starts a unit's text, O is an option, and H a header's name, which
/// its text follows. It holds no included file, so those are read now.
Source source_from_version_1(std::string_view body) {
  struct Unit {
    std::string text;
    std::vector<std::string> options;
    std::map<std::string, std::string> headers;
  };
  if (!body.starts_with('T') || !body.ends_with('\0')) throw Error(ErrorKind::bad_input, "the binary is damaged");
  std::vector<Unit> units;
  std::istringstream fields{std::string(body)};
  std::string field;
  for (char letter = 0; fields.get(letter) && std::getline(fields, field, '\0');) {
    if (letter == 'T') units.push_back({field});
    if (letter == 'O') units.back().options.push_back(field);
    if (letter == 'H') std::getline(fields, units.back().headers[field], '\0');
  }
  std::vector<Source> sources;
  sources.reserve(units.size());
  for (const auto& [text, options, headers] : units) sources.push_back(Source::from_text(text, options, headers));
  return Source::link(sources);
}

}  // namespace

std::string Build::binary() const {
  if (type == CL_PROGRAM_BINARY_TYPE_NONE) return "";
  return compiled ? binary_head(2, type) + compiled->to_bytes() + digest : binary_head(1, type) + digest;
}

bool Build::load_binary(std::string_view bytes, Reporter& reporter) try {
  const std::size_t head = binary_head(1, CL_PROGRAM_BINARY_TYPE_EXECUTABLE).size();
  if (bytes.size() < head + digest_digits) return false;
  const std::string_view body = bytes.substr(head, bytes.size() - head - digest_digits);
  digest = bytes.substr(bytes.size() - digest_digits);
  if (digest.find_first_not_of("0123456789abcdef") != std::string::npos) return false;
  type = static_cast<cl_program_binary_type>(bytes[head - 2] - '0');
  const bool is_executable = type == CL_PROGRAM_BINARY_TYPE_EXECUTABLE;
  if (!is_executable && type != CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT && type != CL_PROGRAM_BINARY_TYPE_LIBRARY)
    return false;
  if (bytes.starts_with(binary_head(2, type))) {
    compiled = Source::from_bytes(body);
    if (compiled->digest() != digest) return false;
  } else if (!bytes.starts_with(binary_head(1, type)) || is_executable != body.empty()) {
    return false;
  } else if (!is_executable) {
    compiled = source_from_version_1(body);
    digest = compiled->digest();
  }
  // Refused now, rather than at its build, it sends a program with a cache back to its source.
  return !is_executable || is_runnable(reporter);
} catch (const Error&) {
  return false;
}

}  // namespace clpool::icd
