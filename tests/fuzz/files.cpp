// What users hand to the command line: invite links, .npy files and job files.

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "common/base/crypto.hpp"
#include "common/identity/link.hpp"
#include "coordinator/cli/arrays/input.hpp"
#include "coordinator/cli/arrays/npy.hpp"
#include "coordinator/cli/jobs/job_file.hpp"
#include "tests/fuzz/targets.hpp"

namespace clpool::fuzz {
namespace {

struct Folder {
  Folder() {
    auto name = (std::filesystem::temp_directory_path() / "clpool-fuzz-XXXXXX").string();
    require(::mkdtemp(name.data()) != nullptr, "there is a temporary folder");
    path = name;
  }
  ~Folder() { std::filesystem::remove_all(path); }
  std::filesystem::path path;
};

std::filesystem::path saved(const std::string& name, std::string_view content) {
  static const Folder folder;
  auto path = folder.path / name;
  // Some file systems write a truncated file out at once.
  std::filesystem::remove(path);
  std::ofstream(path, std::ios::binary) << content;
  return path;
}

/// Puts a number or one of `words` in place of a number, or of nothing.
std::string with_word(std::string text, const std::vector<std::string>& words, std::mt19937_64& random) {
  auto begin = random() % (text.size() + 1);
  if (random() % 4 != 0) begin = std::min(text.find_first_of("0123456789", begin), text.size());
  const auto end = std::min(text.find_first_not_of("0123456789", begin), text.size());
  return text.replace(begin, end - begin,
                      random() % 2 == 0 ? std::to_string(edgy_number(random)) : pick(words, random));
}

std::string npy_file(const std::string& header) {
  const auto length = static_cast<std::uint16_t>(header.size());
  std::string file = std::string("\x93NUMPY\1\0", 8) + std::string(reinterpret_cast<const char*>(&length), 2) + header;
  for (int i = 0; i < 256; ++i) file += static_cast<char>(i % 8 == 0 ? i / 8 : 0);
  return file;
}

void read_all(const cli::Input& input) {
  ScratchBytes scratch;
  const auto& form = input.form();
  cli::for_each_block(form, [&](std::uint64_t first, std::uint64_t count) {
    const auto bytes = input.read(first, count, scratch);
    // A copy, so that a sanitizer sees every byte read.
    require(std::vector(bytes.begin(), bytes.end()).size() == count * form.element.size, "a read gives its elements");
  });
}

void take_npy(std::string_view file) {
  const auto header = cli::read_npy_header(file);
  auto end = static_cast<long double>(header.form.type.size);
  for (const auto size : header.form.shape) end *= static_cast<long double>(size);
  require(end + header.data_offset <= file.size(), "an accepted file holds its array");

  static const Type real{"float", 4, 4, Scalar::f32, 1};
  static const Type triple{"short3", 8, 8, Scalar::i16, 3};
  static const Type record{"Thing", 32, 8, {}, 0, {{"a", 0, {2}, real}, {"b", 8, {}, triple}}};
  const auto path = saved("input.npy", file);
  for (const Type* element : {static_cast<const Type*>(nullptr), &real, &triple, &record}) {
    for (const bool cast : {false, true}) {
      try {
        read_all(cli::Input(path, {element}, cast));
      } catch (const Error& error) {
        require(error.kind() != ErrorKind::internal, "a refusal blames the file");
      }
    }
  }
}

}  // namespace

Target link_target() {
  wire::Link link;
  link.set_pool(std::string(32, 'p'));
  link.set_inviter(std::string(32, 'i'));
  link.set_secret(std::string(16, 's'));
  link.add_addresses("127.0.0.1:7461");
  const auto text = format_link(link);
  const auto take = [](std::string_view input) {
    const auto parsed = parse_link(input);
    require(parse_link(format_link(parsed)).SerializeAsString() == parsed.SerializeAsString(), "a link survives");
  };
  // Damage under a check that holds reaches the message's parser.
  const auto mutate = [](const std::string& input, std::mt19937_64& random) {
    try {
      auto bytes = parse_link(input).SerializeAsString();
      bytes[random() % bytes.size()] = static_cast<char>(random());
      return "clpool://" + to_base64(sha256(bytes).substr(0, 4) + bytes);
    } catch (const Error&) {
      return with_word(input, {"\r\n> ", "clpool://", " "}, random);
    }
  };
  return {
      "link", {text, "Join with \"" + text.substr(0, 40) + "\r\n  " + text.substr(40) + "\". Thanks"}, take, mutate};
}

Target npy_target() {
  std::vector<std::string> seeds;
  for (const std::string type : {"'<f4'", "'>f8'", "'<f2'", "'<i2'", "'|u1'", "'>u8'", "'|b1'", "'<c8'", "'|V4'",
                                 "[('a', '<f4', (2,)), ('', '|V2'), (('title', 'b'), '>i2', (3,))]",
                                 "[('a', [('x', '<i4'), ('y', '|u1')], (2,))]"}) {
    for (const char* rest : {"False, 'shape': (4,)", "True, 'shape': (2, 2, 3)"})
      seeds.push_back(npy_file("{'descr': " + type + ", 'fortran_order': " + rest + ", }\n"));
  }
  const auto mutate = [](const std::string& input, std::mt19937_64& random) {
    const auto end = input.find('\n', 10);
    if (end == std::string::npos) return input;
    return npy_file(with_word(input.substr(10, end - 10), {"0", "0, 3", "1, 1", "[]", "()", "('c', '<i8'), "}, random) +
                    '\n');
  };
  return {"npy", seeds, take_npy, mutate};
}

Target job_target() {
  const std::vector<std::string> seeds{R"(version = 1
[buffers]
a = "zeros:16x4"
b = "in.npy"
[[steps]]
kernel = "k.cl:k"
global = [16, 4]
local = [4, 1]
offset = [0, 2]
define = { N = 3 }
include = ["headers"]
args = { x = "a", n = 4, v = [1.5, -2e3], on = true }
repeat = 5
swap = ["a", "b"]
[outputs]
a = ["a.npy", 'a.png']
)",
                                       R"([[steps]]
repeat = 2
swap = [["a", "b"], ["c", "d"]]
steps = [{ fill = "a", value = 1.0, offset = 1, count = 2 }, { kernel = "saxpy", global = "@a" }]
[[steps]] # A comment.
copy = "a"
to = """b"""
from_offset = 0x10
to_offset = 1_000
count = 7
)"};
  const auto take = [path = saved("k.cl", "kernel void k() {}").replace_filename("job.toml")](std::string_view text) {
    // A job's sources are read, so it gets no slash, plain or escaped, with which to leave its folder.
    for (const char* slash : {"/", "2f", "2F"}) {
      if (text.find(slash) != std::string_view::npos) return;
    }
    const auto job = cli::parse_job_file(text, path, {});
    for (const auto& step : job.steps) {
      require(step.repeat > 0, "a step runs");
      for (const auto& action : step.actions) {
        const auto* const launch = std::get_if<cli::Job::Launch>(&action.what);
        require(launch == nullptr || launch->kernel < job.kernels.size(), "a launch has its kernel");
      }
    }
  };
  const auto mutate = [](const std::string& input, std::mt19937_64& random) {
    return with_word(input, {"[]", "{}", "[[]]", "\"\"", "-1", "nan", "-inf", "1e30", "2000-01-01", "10:00:00", "true"},
                     random);
  };
  return {"job", seeds, take, mutate};
}

}  // namespace clpool::fuzz
