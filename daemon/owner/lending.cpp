#include "daemon/owner/lending.hpp"

#include <spdlog/spdlog.h>

#include <mutex>

#include "common/base/fail.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "daemon/monitoring/audit.hpp"
#include "daemon/sessions/session_host.hpp"

namespace clpool {
namespace {

std::filesystem::path lending_file(const Home& home) { return home.state / "lending"; }
std::string lending_line(wire::Lending lending) { return fmt::format("version 1: {}\n", wire::Lending_Name(lending)); }

void store_lending(const Home& home, wire::Lending lending) {
  if (lending == wire::LENDING) {
    std::filesystem::remove(lending_file(home));
    return;
  }
  AtomicFile file(lending_file(home), 0600);
  file.write(lending_line(lending));
  file.sync();
  file.commit();
}

}  // namespace

wire::Lending stored_lending(const Home& home) {
  const auto file = lending_file(home);
  if (!std::filesystem::exists(file)) return wire::LENDING;
  const auto line = read_file(file, 1024);
  for (const auto lending : {wire::PAUSED, wire::DRAINING}) {
    if (line == lending_line(lending)) return lending;
  }
  fail(ErrorKind::version_mismatch,
       "{} is damaged, or from a newer clpool; `clpool pause` or `clpool resume` replaces it",
       printable(file.string()));
}

void handle_lending(OwnerService& service, const Home& home, SessionHost* sessions) {
  const auto count_sessions = [sessions](const wire::OwnerRequest&) {
    wire::OwnerReply reply;
    if (sessions != nullptr) reply.set_sessions(static_cast<std::uint32_t>(sessions->sessions().size()));
    return reply;
  };
  service.handle(wire::OwnerRequest::kCountSessions, count_sessions);
  service.handle(wire::OwnerRequest::kLend,
                 [=, mutex = std::make_shared<std::mutex>()](const wire::OwnerRequest& request) {
                   if (!wire::Lending_IsValid(request.lend()))
                     fail(ErrorKind::version_mismatch, "clpoold is older; restart it");
                   const std::lock_guard lock(*mutex);
                   auto reply = count_sessions(request);
                   // First, so that a full disk does not keep an owner from the device.
                   if (sessions != nullptr) sessions->set_lending(request.lend());
                   spdlog::info("the owner has set this node to {}", wire::Lending_Name(request.lend()));
                   audit("lending", the_owner, wire::Lending_Name(request.lend()));
                   store_lending(home, request.lend());
                   return reply;
                 });
}

}  // namespace clpool
