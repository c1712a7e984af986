#include <sys/mman.h>

#include <clpool/error.hpp>
#include <fstream>
#include <regex>

#include "common/base/crypto.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/identity/link.hpp"
#include "common/state/config.hpp"
#include "common/transport/address.hpp"
#include "tests/support/catch.hpp"

namespace clpool {
namespace {

Config config_of(const std::string& text) {
  const Fd file(::memfd_create("config", 0));
  const auto path = "/proc/self/fd/" + std::to_string(file.get());
  std::ofstream(path) << text;
  return Config::read(path);
}

TEST_CASE("the config's template shows the real defaults") {
  const auto path = std::filesystem::temp_directory_path() / ("clpool-" + hex(random_bytes(8)));
  Config::write_template(path);
  const auto text = read_file(path, 1 << 20);
  std::filesystem::remove(path);
  REQUIRE(config_of(std::regex_replace(text, std::regex("\n#(\\w)"), "\n$1")) == Config{});
}

TEST_CASE("a config as people type it") {
  const auto config = config_of(
      "\xef\xbb\xbf"
      "devices = 'gpu'\r\n[limits]\r\nmemory_share = 1\r\nsessions = 4.0");
  REQUIRE(config.devices == std::vector<std::string>{"gpu"});
  REQUIRE(config.limits.memory_share == 1.0);
  REQUIRE(config.limits.sessions == 4);
  REQUIRE(config_of("devices = [1, 'H100']").devices == std::vector<std::string>{"1", "H100"});

  REQUIRE_ERROR(config_of("[limits]\nsesions = 1"), bad_input, "line 2", "did you mean \"sessions\"");
  REQUIRE_ERROR(config_of("[limit]\nsessions = 1"), bad_input, "line 1", "did you mean \"limits\"");
  REQUIRE_ERROR(config_of("[limits]\ndevices = []"), bad_input, "line 2", "above the line [limits]");
  REQUIRE_ERROR(config_of("sessions = 1"), bad_input, "below the line [limits]");
  REQUIRE_ERROR(config_of("limits.sessions = 1.5"), bad_input, "whole number");
  REQUIRE_ERROR(config_of("limits.sessions = 1e30"), bad_input, "whole number");
  REQUIRE_ERROR(config_of("limits.sessions = 0"), bad_input, "from 1");
  REQUIRE_ERROR(config_of("limits.memory_share = 90"), bad_input, "at most 1");
  REQUIRE_ERROR(config_of("limits.memory_share = nan"), bad_input, "at most 1");
  REQUIRE_ERROR(config_of("\nlisten = 'a b'"), bad_input, "line 2", "HOST:PORT");
  REQUIRE_ERROR(config_of("\n\nlisten = 192.0.2.7:1"), bad_input, "line 3");
}

TEST_CASE("addresses") {
  REQUIRE(Address::parse("192.0.2.7").text() == "192.0.2.7:7461");
  REQUIRE(Address::parse("gpu.example:80").text() == "gpu.example:80");
  REQUIRE(Address::parse("2001:db8::7").text() == "[2001:db8::7]:7461");
  REQUIRE(Address::parse("[::1]:0").text() == "[::1]:0");
  REQUIRE(Address::parse(":80").text() == "[::]:80");
  REQUIRE(Address::parse("8000").text() == "[::]:8000");
  for (const auto* wrong :
       {"", "host:", "host:-1", "host:65536", "host:80x", "a b", "http://host:1", "[::1", "99999"}) {
    REQUIRE_ERROR(Address::parse(wrong), bad_input, "HOST:PORT");
  }
}

TEST_CASE("a link survives mail and chat, and damage is noticed") {
  wire::Link link;
  link.set_pool(sha256("pool"));
  link.set_inviter(sha256("inviter"));
  link.set_secret("0123456789abcdef");
  link.add_addresses("[2001:db8::7]:7461");
  const auto text = format_link(link);
  REQUIRE(shell_word(text) == text);
  for (const auto& pasted : {text + "\r\n", "\xef\xbb\xbf" + text, "<" + text + ">.", "Use \"" + text + "\" today\nAnn",
                             "> " + text.substr(0, 70) + "\r\n> " + text.substr(70) + "\nthanks"}) {
    REQUIRE(format_link(parse_link(pasted)) == text);
  }
  for (std::size_t place = 0; place < text.size(); ++place) {
    auto changed = text;
    changed[place] = changed[place] == 'A' ? 'B' : 'A';
    REQUIRE_ERROR(parse_link(changed), bad_input, "invite link");
    REQUIRE_ERROR(parse_link(text.substr(0, place)), bad_input, "invite link");
  }
}

}  // namespace
}  // namespace clpool
