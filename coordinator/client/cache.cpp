// The client's side of a worker's cache of contents.

#include "coordinator/client/binding.hpp"
#include "coordinator/client/list_builder.hpp"

namespace clpool {
namespace {

bool fits_cache(const Content& content, const client::Connection& connection) {
  return content.size() >= min_cached_bytes && content.size() <= connection.cache_limit();
}

void set_content(auto& command, const RawBuffer& range, const Content& content, client::Resources& uses) {
  client::set_range(command, range, uses);
  command.set_fingerprint(content.fingerprint());
  if (range.size_bytes() != content.size()) {
    fail(ErrorKind::bad_range, "the range of \"{}\" has {} bytes, but the content has {}", range.name(),
         range.size_bytes(), content.size());
  }
}

}  // namespace

List& List::keep(const RawBuffer& range, const Content& content, Afterwards afterwards) {
  if (!fits_cache(content, builder_->connection())) return barrier();
  builder_->add([&](wire::Command& command, client::Resources& uses, client::ListBuilder::Extras&) {
    set_content(*command.mutable_keep(), range, content, uses);
    command.mutable_keep()->set_unchanging(afterwards == Afterwards::unchanged);
  });
  return *this;
}

bool Session::restore(const RawBuffer& range, const Content& content) const {
  client::Connection& connection = *state_->connection;
  if (!fits_cache(content, connection) || !connection.look_up(content.fingerprint())) return false;
  const std::string& digest = content.digest();
  client::ListBuilder builder(state_->connection, nullptr);
  builder.add([&](wire::Command& command, client::Resources& uses, client::ListBuilder::Extras&) {
    set_content(*command.mutable_restore(), range, content, uses);
    command.mutable_restore()->set_digest(digest);
  });
  // A miss must poison no queue.
  return !Future(connection.submit(0, builder.take_for(connection))).wait().error;
}

void Session::cache_writes() const { state_->connection->cache_writes(); }

RawBuffer Session::raw_upload(std::span<const std::byte> bytes, BufferOptions options) const {
  const bool immutable = std::exchange(options.immutable, false);
  if (immutable) options.access = Access::read;
  auto made = raw_buffer(bytes.size(), options);
  if (!immutable) {
    submit(list().write(made, bytes)).get();
    return made;
  }
  if (const Content content(bytes); !restore(made, content))
    submit(list().write(made, bytes).keep(made, content, Afterwards::unchanged)).get();
  state_->connection->seal(*made.state());
  return made;
}

}  // namespace clpool
