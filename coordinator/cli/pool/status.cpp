#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <clpool/pool.hpp>
#include <iostream>
#include <memory>
#include <nlohmann/json.hpp>
#include <thread>

#include "common/base/text.hpp"
#include "coordinator/cli/pool/commands.hpp"

namespace clpool::cli {
namespace {

constexpr std::chrono::seconds watch_pause{1};

struct StatusOptions {
  bool json = false;
  bool watch = false;
};

struct DeviceLoad {
  DeviceLoad(const Node& node, const Device& device) {
    for (const auto& job : node.jobs) {
      if (job.device != device.index) continue;
      jobs.push_back(job);
      memory += job.memory;
      running += job.running ? 1 : 0;
    }
  }

  std::vector<clpool::Job> jobs;
  std::uint64_t memory = 0;
  int running = 0;
};

const char* kind_word(const Device& device) {
  return device.kind == DeviceKind::gpu ? "gpu" : device.kind == DeviceKind::cpu ? "cpu" : "other";
}

std::string state_word(const Node& node) {
  if (!node.online) return "offline";
  return node.lending == Lending::paused ? "paused" : node.lending == Lending::draining ? "draining" : "online";
}

std::string status_json(const std::vector<Node>& nodes) {
  using Json = nlohmann::ordered_json;
  auto all = Json::array();
  for (const auto& node : nodes) {
    auto devices = Json::array();
    for (const auto& device : node.devices) {
      const DeviceLoad load(node, device);
      auto jobs = Json::array();
      for (const auto& job : load.jobs) {
        jobs.push_back({{"user", job.user}, {"running", job.running}, {"memory", job.memory}});
      }
      devices.push_back({{"index", device.index},
                         {"name", device.name},
                         {"kind", kind_word(device)},
                         {"driver", device.driver_version},
                         {"fp64", device.fp64},
                         {"fp16", device.fp16},
                         {"strict_floats", device.strict_floats},
                         {"problem", device.problem},
                         {"memory", device.memory},
                         {"memory_used", load.memory},
                         {"load", load.running},
                         {"jobs", jobs}});
    }
    all.push_back({{"name", node.name},
                   {"roles", node.roles},
                   {"self", node.is_self},
                   {"online", node.online},
                   {"state", state_word(node)},
                   {"address", node.address},
                   {"problem", node.problem},
                   {"devices", devices}});
  }
  return Json{{"nodes", all}}.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string device_lines(const Node& node, const Device& device) {
  const DeviceLoad load(node, device);
  auto lines = fmt::format("  {}:{}  {} ({})  {} of {} in use, {}\n", node.name, device.index, device.name,
                           kind_word(device), format_bytes(load.memory), format_bytes(device.memory),
                           load.running == 0 ? "idle" : fmt::format("{} running", load.running));
  if (!device.problem.empty()) lines += fmt::format("    {}\n", device.problem);
  for (const auto& job : load.jobs) {
    lines += fmt::format("    job of {}: {}, {}\n", job.user, job.running ? "running" : "waiting for its client",
                         format_bytes(job.memory));
  }
  return lines;
}

std::string status_text(const std::vector<Node>& nodes) {
  const auto label = [](const Node& node) { return node.name + (node.is_self ? " (this node)" : ""); };
  const auto roles = [](const Node& node) { return fmt::format("{}", fmt::join(node.roles, ",")); };
  std::size_t name_width = 4;
  std::size_t roles_width = 5;
  for (const auto& node : nodes) {
    name_width = std::max(name_width, label(node).size());
    roles_width = std::max(roles_width, roles(node).size());
  }
  const auto row = [&](std::string_view name, std::string_view role, std::string_view daemon) {
    return fmt::format("{:{}}  {:{}}  {}\n", name, name_width, role, roles_width, daemon);
  };
  auto text = row("NODE", "ROLES", "DAEMON");
  for (const auto& node : nodes) {
    text += row(label(node), roles(node),
                node.online            ? state_word(node) + " at " + node.address
                : node.address.empty() ? "none"
                : node.problem.empty() ? "offline"
                                       : "offline: " + node.problem);
    for (const auto& device : node.devices) text += device_lines(node, device);
  }
  return text;
}

void run_status(const StatusOptions& options) {
  const auto pool = Pool::open();
  const bool redraw = options.watch && !options.json && ::isatty(STDOUT_FILENO) != 0;
  for (;;) {
    const auto nodes = pool.nodes();
    std::cout << (redraw ? "\x1b[H\x1b[2J" : "") << (options.json ? status_json(nodes) : status_text(nodes))
              << (options.watch && !options.json ? "\n" : "") << std::flush;
    if (!options.watch || !std::cout) return;
    std::this_thread::sleep_for(watch_pause);
  }
}

}  // namespace

void add_status_command(Command& root) {
  const auto options = std::make_shared<StatusOptions>();
  root.add("status", "Show the pool's nodes, devices and jobs")
      .flag("--json", options->json, "Print one line of JSON")
      .flag("--watch", options->watch, "Show it anew every second, until Ctrl-C")
      .action([options] { run_status(*options); });
}

}  // namespace clpool::cli
