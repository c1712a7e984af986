// Processes of one author that publish the same text at once replace each other's record of it, at any moment.

#include <future>

#include "common/identity/exchange.hpp"
#include "common/identity/publications.hpp"
#include "common/kernel/source.hpp"
#include "common/transport/descriptors.hpp"
#include "daemon/membership/published.hpp"
#include "tests/support/catch.hpp"

namespace clpool {
namespace {

wire::Source source_of_text(const std::string& text) { return bundle_source(text, "program.cl", {}); }

}  // namespace

TEST_CASE("a publication that is replaced during an exchange still reaches the worker") {
  const auto author = Membership::in_memory(found_pool(NodeKey::generate(), "a"));
  const auto worker = Membership::in_memory(author->identity());
  const auto publish_both = [&] {
    // Each fills a turn of the exchange.
    for (const char* name : {"text/1", "text/2"}) publish(*author, name, source_of_text(std::string(5U << 20U, ' ')));
  };
  publish_both();
  worker->on_change([&, first = true]() mutable {
    if (std::exchange(first, false)) publish_both();
  });

  auto [near, far] = socket_pair();
  const TlsContext tls(author->key().private_key());
  TlsStream calling(tls, std::move(near), TlsStream::Role::client);
  TlsStream serving(tls, std::move(far), TlsStream::Role::server);
  const auto request = sync_hello(*author, Kernels::send).sync();
  auto served = std::async(std::launch::async, [&] {
    serving.handshake(never);
    serve_sync(*worker, serving, request, {});
  });
  calling.handshake(never);
  wire::Welcome welcome;
  calling.receive(welcome, 1U << 20U, never);
  exchange_records(*author, calling, welcome.inventory(), Kernels::send);
  served.get();
  CHECK(publications(*worker).size() == 2);
}

TEST_CASE("a worker finds a published source after its record is replaced, but takes no other text for it") {
  const auto node = Membership::in_memory(found_pool(NodeKey::generate(), "a"));
  const auto source = source_of_text("kernel void k() {}");
  Allowlist allowlist({}, {});
  PublishedSources published(*node, allowlist);
  publish(*node, "text/1", source);
  published.update();
  const auto outline = allowlist.current()->find(source_digest(source), "");
  REQUIRE(outline);

  publish(*node, "text/1", source);
  CHECK(allowlist.builds().whole(*outline));
  publish(*node, "text/1", source_of_text("kernel void other() {}"));
  CHECK(!allowlist.builds().whole(*outline));
}

}  // namespace clpool
