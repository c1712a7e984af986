#include "common/state/config.hpp"

#include <toml++/toml.h>

#include <functional>
#include <map>

#include "common/base/fail.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/base/utf8.hpp"
#include "common/state/toml_number.hpp"
#include "common/transport/address.hpp"

namespace clpool {
namespace {

constexpr std::uint64_t max_config_bytes = 64 << 10;
constexpr std::int64_t max_setting = 1'000'000'000;
constexpr std::uint16_t metrics_port = 9461;

constexpr std::string_view config_template = R"(# The settings of this clpool node. Each line shows its default.
# A reload (SIGHUP) applies a change, but `listen`, `devices`, `mdns` and the last two limits need a restart.

# Where clpoold accepts members. "[::]" stands for every address of this machine.
#listen = "[::]:7461"

# The devices to serve: "all", "gpu", "cpu", a device's number or part of its name. [] serves none.
#devices = ["all"]

# Whether to announce this node, and look for the others, by mDNS through Avahi.
#mdns = true

# Where Prometheus may fetch /metrics, such as "127.0.0.1:9461". It is plain HTTP, open to all who reach it. "" is off.
#metrics = ""

# How long jobs may take to finish when clpoold is told to stop.
#drain_seconds = 60

# What each member may use.
[limits]
# The longest time that one kernel may run.
#max_timeout_seconds = 3600
# The part of each device's memory.
#memory_share = 0.9
# Open sessions.
#sessions = 128
# Open sessions of all members together. Each is a process with its own context on a device.
#all_sessions = 512
# How long a device stays ready after the last job.
#executor_idle_seconds = 60
# Disk space for large inputs that need not be sent again, for all members together. 0 keeps none.
#cache_mib = 10240
)";

/// One key of the file and its value.
struct Setting {
  std::string name;
  const toml::node& value;

  [[noreturn]] void refuse(std::string_view problem) const {
    fail(ErrorKind::bad_input, "line {}: {}", value.source().begin.line, problem);
  }

  template <class T>
  T require(std::optional<T> read, std::string_view what) const {
    if (!read) refuse(fmt::format("{} must be {}", name, what));
    return *read;
  }

  std::int64_t count(std::int64_t least) const {
    const auto number = whole_number(value);
    return require(number >= least && number <= max_setting ? number : std::nullopt,
                   fmt::format("a whole number from {} to {}", least, max_setting));
  }

  double share() const {
    const auto number = value.value<double>();
    return require(number > 0.0 && number <= 1.0 ? number : std::nullopt, "a number above 0 and at most 1");
  }

  std::string address(std::uint16_t usual_port) const {
    const auto text = require(value.value_exact<std::string>(), R"(an address such as "192.0.2.7:7461")");
    try {
      return Address::parse(text, usual_port).text();
    } catch (const Error& error) {
      refuse(error.what());
    }
  }

  std::vector<std::string> words() const {
    const auto word = [&](const toml::node& item) {
      if (const auto number = item.value_exact<std::int64_t>()) return std::to_string(*number);
      return require(item.value_exact<std::string>(), R"(a list of names or numbers, such as ["gpu"])");
    };
    if (!value.is_array()) return {word(value)};
    std::vector<std::string> all;
    for (const auto& item : *value.as_array()) all.push_back(word(item));
    return all;
  }
};

const std::map<std::string, std::function<void(Config&, const Setting&)>>& setting_readers() {
  using std::chrono::seconds;
  static const std::map<std::string, std::function<void(Config&, const Setting&)>> readers{
      {"listen", [](Config& c, const Setting& s) { c.listen = s.address(default_port); }},
      {"devices", [](Config& c, const Setting& s) { c.devices = s.words(); }},
      {"mdns", [](Config& c, const Setting& s) { c.mdns = s.require(s.value.value_exact<bool>(), "true or false"); }},
      {"metrics",
       [](Config& c, const Setting& s) {
         c.metrics = s.value.value_exact<std::string>() == "" ? "" : s.address(metrics_port);
       }},
      {"drain_seconds", [](Config& c, const Setting& s) { c.drain = seconds(s.count(0)); }},
      {"limits.max_timeout_seconds", [](Config& c, const Setting& s) { c.limits.max_timeout = seconds(s.count(1)); }},
      {"limits.memory_share", [](Config& c, const Setting& s) { c.limits.memory_share = s.share(); }},
      {"limits.sessions",
       [](Config& c, const Setting& s) { c.limits.sessions = static_cast<std::uint32_t>(s.count(1)); }},
      {"limits.all_sessions",
       [](Config& c, const Setting& s) { c.limits.all_sessions = static_cast<std::uint32_t>(s.count(1)); }},
      {"limits.executor_idle_seconds",
       [](Config& c, const Setting& s) { c.limits.executor_idle = seconds(s.count(0)); }},
      {"limits.cache_mib",
       [](Config& c, const Setting& s) { c.limits.cache_mib = static_cast<std::uint64_t>(s.count(0)); }},
  };
  return readers;
}

[[noreturn]] void refuse_unknown(const Setting& setting) {
  // Keys are compared without their table, as a line added at the end of the file lands in the last one.
  const auto key_of = [](const std::string& name) { return name.substr(name.rfind('.') + 1); };
  const auto key = key_of(setting.name);
  std::vector<std::string> known{"limits"};
  for (const auto& [name, read] : setting_readers()) {
    if (key_of(name) == key) {
      setting.refuse(fmt::format("{} belongs {} the line [limits]", key, name == key ? "above" : "below"));
    }
    known.push_back(key_of(name));
  }
  setting.refuse(fmt::format("unknown key \"{}\"{}", printable(setting.name), suggestion(key, known)));
}

void read_settings(Config& config, const toml::table& table, const std::string& prefix) {
  for (const auto& [key, value] : table) {
    const Setting setting{prefix + std::string(key.str()), value};
    if (setting.name == "limits") {
      if (!value.is_table()) setting.refuse("limits must be a table: [limits]");
      read_settings(config, *value.as_table(), "limits.");
    } else if (const auto reader = setting_readers().find(setting.name); reader != setting_readers().end()) {
      reader->second(config, setting);
    } else {
      refuse_unknown(setting);
    }
  }
}

}  // namespace

Config Config::read(const std::filesystem::path& file) {
  Config config;
  if (std::error_code error; !std::filesystem::exists(file, error) && !error) return config;
  const auto text = read_file(file, max_config_bytes);
  require_utf8(text, file);
  try {
    read_settings(config, toml::parse(text), "");
  } catch (const toml::parse_error& error) {
    fail(ErrorKind::bad_input, "{}: line {}: {}", printable(file.string()), error.source().begin.line,
         printable(error.description()));
  } catch (const Error& error) {
    throw error.within(printable(file.string()));
  }
  return config;
}

void Config::write_template(const std::filesystem::path& file) {
  if (std::filesystem::exists(file)) return;
  AtomicFile output(file);
  output.write(config_template);
  std::ignore = output.commit_new();
}

}  // namespace clpool
