// clpool-mdns announce POOL NODE ADDRESS...   announces a node until the parent ends
// clpool-mdns browse POOL                     sends the parent a Sighting for each node of the pool
//
// The addresses go in the TXT record: a daemon may listen on fewer than Avahi knows for the host.

#include <avahi-client/client.h>
#include <avahi-client/lookup.h>
#include <avahi-client/publish.h>
#include <avahi-common/simple-watch.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "common/base/crypto.hpp"
#include "common/base/process.hpp"
#include "common/base/text.hpp"
#include "common/transport/address.hpp"
#include "common/transport/frame.hpp"
#include "proto/roster.pb.h"

namespace clpool {
namespace {

constexpr auto service_type = "_clpool._tcp";
constexpr int max_sighted_addresses = 16;

/// The parent starts an announcer again, so every failure simply ends the process.
void require(bool done) {
  if (!done) std::_Exit(1);
}

struct Announcement {
  std::vector<std::string> text;
  std::uint16_t port = 0;
  AvahiEntryGroup* group = nullptr;
};

void on_group_state(AvahiEntryGroup* /*group*/, AvahiEntryGroupState state, void* /*unused*/) {
  require(state != AVAHI_ENTRY_GROUP_COLLISION && state != AVAHI_ENTRY_GROUP_FAILURE);
}

void on_announcer_state(AvahiClient* client, AvahiClientState state, void* data) {
  auto& announcement = *static_cast<Announcement*>(data);
  require(state != AVAHI_CLIENT_FAILURE);
  // The service points at the host's name, so it is made anew whenever Avahi changes that.
  if (announcement.group != nullptr) avahi_entry_group_free(std::exchange(announcement.group, nullptr));
  if (state != AVAHI_CLIENT_S_RUNNING) return;

  std::unique_ptr<AvahiStringList, void (*)(AvahiStringList*)> text(nullptr, avahi_string_list_free);
  for (const auto& item : announcement.text) text.reset(avahi_string_list_add(text.release(), item.c_str()));
  // A random name neither collides nor meets the remains of an earlier run in others' caches.
  const auto name = "clpool-" + hex(random_bytes(6));
  announcement.group = avahi_entry_group_new(client, on_group_state, nullptr);
  require(announcement.group != nullptr &&
          avahi_entry_group_add_service_strlst(announcement.group, AVAHI_IF_UNSPEC, AVAHI_PROTO_UNSPEC, {},
                                               name.c_str(), service_type, nullptr, nullptr, announcement.port,
                                               text.get()) == 0 &&
          avahi_entry_group_commit(announcement.group) == 0);
}

void on_resolved(AvahiServiceResolver* resolver, AvahiIfIndex, AvahiProtocol, AvahiResolverEvent event, const char*,
                 const char*, const char*, const char*, const AvahiAddress*, std::uint16_t, AvahiStringList* text,
                 AvahiLookupResultFlags, void* pool) {
  wire::Sighting sighting;
  bool is_ours = false;
  for (; event == AVAHI_RESOLVER_FOUND && text != nullptr; text = avahi_string_list_get_next(text)) {
    const std::string item(reinterpret_cast<const char*>(avahi_string_list_get_text(text)),
                           avahi_string_list_get_size(text));
    const auto value = item.substr(item.find('=') + 1);
    if (item.starts_with("pool=")) is_ours = value == *static_cast<const std::string*>(pool);
    if (item.starts_with("node=")) sighting.set_node(from_base64(value).value_or(""));
    if (item.starts_with("at") && sighting.addresses_size() < max_sighted_addresses) sighting.add_addresses(value);
  }
  avahi_service_resolver_free(resolver);
  if (is_ours) send_message(Process::channel_fd, sighting, never);
}

void on_browsed(AvahiServiceBrowser* browser, AvahiIfIndex interface, AvahiProtocol protocol, AvahiBrowserEvent event,
                const char* name, const char* type, const char* domain, AvahiLookupResultFlags, void* pool) {
  require(event != AVAHI_BROWSER_FAILURE);
  if (event != AVAHI_BROWSER_NEW) return;
  avahi_service_resolver_new(avahi_service_browser_get_client(browser), interface, protocol, name, type, domain,
                             AVAHI_PROTO_UNSPEC, AVAHI_LOOKUP_NO_ADDRESS, on_resolved, pool);
}

void announce(AvahiSimplePoll* loop, const std::vector<std::string>& words) {
  Announcement announcement{{"pool=" + words.at(1), "node=" + words.at(2)}, Address::parse(words.at(3)).port};
  for (std::size_t i = 3; i < words.size(); ++i) {
    announcement.text.push_back("at" + std::to_string(i - 3) + "=" + words[i]);
  }
  // This waits for an Avahi daemon that starts later.
  require(avahi_client_new(avahi_simple_poll_get(loop), AVAHI_CLIENT_NO_FAIL, on_announcer_state, &announcement,
                           nullptr) != nullptr);
  avahi_simple_poll_loop(loop);
}

void browse(AvahiSimplePoll* loop, std::string pool) {
  // This fails at once without an Avahi daemon, as a user is waiting.
  AvahiClient* client = avahi_client_new(avahi_simple_poll_get(loop), {}, nullptr, nullptr, nullptr);
  require(client != nullptr && avahi_service_browser_new(client, AVAHI_IF_UNSPEC, AVAHI_PROTO_UNSPEC, service_type,
                                                         nullptr, {}, on_browsed, &pool) != nullptr);
  avahi_simple_poll_loop(loop);
}

}  // namespace
}  // namespace clpool

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() < 2) return 2;
  clpool::exit_with_parent();
  AvahiSimplePoll* loop = avahi_simple_poll_new();
  try {
    if (words[0] == "announce") {
      clpool::announce(loop, words);
    } else {
      clpool::browse(loop, words[1]);
    }
  } catch (const std::exception&) {
    // The parent has gone.
  }
  std::_Exit(1);
}
