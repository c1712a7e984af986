#include "coordinator/cli/jobs/words.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <map>
#include <ranges>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool::cli {
namespace {

constexpr std::string_view zeros_prefix = "zeros:";

}  // namespace

bool is_identifier(std::string_view word) {
  return !word.empty() && std::isdigit(static_cast<unsigned char>(word.front())) == 0 &&
         std::ranges::all_of(word, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; });
}

std::optional<Shape> parse_sizes(std::string_view text, char separator) {
  Shape sizes;
  const auto* next = text.begin();
  const auto skip_spaces = [&] { next = std::find_if(next, text.end(), [](char c) { return c != ' '; }); };
  while (true) {
    skip_spaces();
    const auto [end, error] = std::from_chars(next, text.end(), sizes.emplace_back());
    // 1,024 is one size with a separator of thousands, and no grid of 1 by 24.
    if (error != std::errc() || (*next == '0' && end - next > 1)) return {};
    next = end;
    skip_spaces();
    if (next == text.end()) return sizes;
    if (*next++ != separator) return {};
  }
}

bool is_buffer_content(const std::string& text) { return text.starts_with(zeros_prefix) || format_of(text); }

Job::Buffer parse_buffer(const Job::Named& given, const std::filesystem::path& folder) {
  if (!is_buffer_content(given.text)) {
    fail(ErrorKind::bad_argument, R"(buffer "{}" is "{}", but must be a .npy, .png or .bin file, or zeros:SHAPE)",
         printable(given.name), printable(given.text));
  }
  if (!given.text.starts_with(zeros_prefix)) return {given.name, folder / given.text, given.place};
  constexpr std::size_t max_axes = 31;
  const auto shape = parse_sizes(std::string_view(given.text).substr(zeros_prefix.size()), 'x');
  if (!shape || shape->size() > max_axes) {
    fail(ErrorKind::bad_argument, R"(buffer "{}" is "{}", but a shape is written as in zeros:1000 or zeros:512x256)",
         printable(given.name), printable(given.text));
  }
  return {given.name, *shape, given.place};
}

Sampler parse_sampler(const std::string& text) {
  static const std::map<std::string, Addressing> modes{{"none", Addressing::none},
                                                       {"clamp_to_edge", Addressing::clamp_to_edge},
                                                       {"clamp", Addressing::clamp},
                                                       {"repeat", Addressing::repeat},
                                                       {"mirrored_repeat", Addressing::mirrored_repeat}};
  Sampler sampler;
  int filters = 0;
  int addressings = 0;
  int unknown = 0;
  for (const auto part : std::views::split(text, ',')) {
    std::string word(std::from_range, part);
    std::erase(word, ' ');
    if (word == "nearest" || word == "linear") {
      sampler.filter = word == "linear" ? Filter::linear : Filter::nearest;
      ++filters;
    } else if (modes.contains(word)) {
      sampler.addressing = modes.at(word);
      ++addressings;
    } else if (word == "normalized") {
      sampler.normalized = true;
    } else {
      ++unknown;
    }
  }
  if (filters != 1 || addressings != 1 || unknown > 0) {
    fail(ErrorKind::bad_argument,
         "a sampler is nearest or linear; none, clamp_to_edge, clamp, repeat or mirrored_repeat; and perhaps "
         "normalized, as in linear,clamp,normalized; and not \"{}\"",
         printable(text));
  }
  if (sampler.addressing >= Addressing::repeat && !sampler.normalized)
    fail(ErrorKind::bad_argument, "a sampler repeats only over coordinates from 0 to 1; add normalized");
  return sampler;
}

F64 parse_f64(const std::string& text, std::string_view what) {
  if (text != "native" && text != "emulate")
    fail(ErrorKind::usage, "{} is native or emulate, and not \"{}\"", what, printable(text));
  return text == "emulate" ? F64::emulate : F64::native;
}

bool names_source(const std::string& word) { return !is_identifier(word); }

KernelRef parse_kernel(const std::string& word, const std::filesystem::path& folder,
                       const std::vector<std::string>& options) {
  if (!names_source(word)) {
    if (!options.empty()) {
      fail(ErrorKind::bad_input, "definitions and include folders need a FILE.cl; \"{}\" runs as it was allowed", word);
    }
    return {word};
  }
  const auto colon = word.rfind(':');
  const bool named = colon != std::string::npos && is_identifier(word.substr(colon + 1));
  return {named ? word.substr(colon + 1) : "",
          Source::from_file(folder / (named ? word.substr(0, colon) : word), options)};
}

}  // namespace clpool::cli
