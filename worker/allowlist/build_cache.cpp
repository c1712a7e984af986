#include "worker/allowlist/build_cache.hpp"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "common/base/crypto.hpp"
#include "common/base/fail.hpp"
#include "common/base/files.hpp"
#include "common/base/text.hpp"
#include "common/kernel/declared_sharing.hpp"
#include "common/kernel/source.hpp"
#include "common/state/cache_folder.hpp"
#include "common/state/home.hpp"
#include "worker/allowlist/compile.hpp"

namespace clpool {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t builds_in_memory = 16U << 20U;
constexpr std::uintmax_t builds_on_disk = 256U << 20U;
constexpr std::size_t max_build_files = 4096;
constexpr std::size_t checksum_size = 32;

wire::CompileRequest compile_request(const wire::AllowedSource& source, const wire::Device& device) {
  wire::CompileRequest request;
  *request.mutable_device() = device;
  request.mutable_source()->set_name(source.source().name());
  *request.mutable_unchecked() = source.unchecked();
  return request;
}

std::string build_key(const wire::AllowedSource& source, const wire::Device& device) {
  auto request = compile_request(source, device);
  // Like devices share their builds. The name and the driver's version stand for the properties.
  request.mutable_device()->clear_index();
  request.mutable_device()->clear_id();
  request.mutable_device()->clear_properties();
  wire::AllowedSource declarations;
  *declarations.mutable_declared() = source.declared();
  return hex(sha256(source.digest() + compiler_build() + '\n' + request.SerializeAsString() +
                    declarations.SerializeAsString()));
}

bool load_build(const fs::path& file, wire::CompiledProgram& program) {
  try {
    const auto bytes = read_file(file, builds_on_disk);
    const auto body = bytes.substr(std::min(bytes.size(), checksum_size));
    return bytes.starts_with(sha256(file.filename().string() + body)) && program.ParseFromString(body);
  } catch (const Error&) {
    return false;
  }
}

void save_build(const fs::path& file, const wire::CompiledProgram& program) {
  try {
    create_private_folder(file.parent_path());
    const auto body = program.SerializeAsString();
    AtomicFile saved(file, 0600);
    saved.write(sha256(file.filename().string() + body) + body);
    saved.commit();
    trim_cache_folder(file.parent_path(), builds_on_disk, max_build_files);
  } catch (const std::runtime_error& error) {
    spdlog::debug("a build was not cached: {}", printable(error.what()));
  }
}

}  // namespace

BuildCache::Program BuildCache::get(const wire::AllowedSource& source, const wire::Device& device) {
  const auto key = build_key(source, device);
  std::promise<Program> promise;
  std::unique_lock lock(mutex_);
  const auto [place, is_new] = builds_.try_emplace(key, promise.get_future());
  const auto build = place->second;
  lock.unlock();
  if (is_new) {
    try {
      promise.set_value(load_or_compile(key, source, device));
      remember(build.get());
    } catch (...) {
      promise.set_exception(std::current_exception());
      lock.lock();
      builds_.erase(key);
    }
  }
  return build.get();
}

std::optional<wire::Source> BuildCache::whole(const wire::AllowedSource& source) const {
  if (!source.source().files().empty() || !read_outlined_) return source.source();
  auto found = read_outlined_(source.origin());
  // The author may have published another version under that name since.
  return found && source_digest(*found) == source.digest() ? std::move(found) : std::nullopt;
}

BuildCache::Program BuildCache::load_or_compile(const std::string& key, const wire::AllowedSource& source,
                                                const wire::Device& device) const {
  auto program = std::make_shared<AllowedProgram>(AllowedProgram{source.digest(), key, {}});
  if (!folder_.empty() && load_build(folder_ / key, program->compiled)) return program;
  auto bundle = whole(source);
  if (!bundle) fail(ErrorKind::not_allowed, "{} is no longer published", printable(source.source().name()));
  auto request = compile_request(source, device);
  *request.mutable_source() = std::move(*bundle);
  program->compiled = run_compiler(request);
  apply_declared_sharing(source, program->compiled);
  if (!folder_.empty()) save_build(folder_ / key, program->compiled);
  return program;
}

void BuildCache::remember(const Program& program) {
  const std::lock_guard lock(mutex_);
  bytes_ += sizes_.emplace_back(program->build_key, program->compiled.ByteSizeLong()).second;
  for (; bytes_ > builds_in_memory; sizes_.pop_front()) {
    builds_.erase(sizes_.front().first);
    bytes_ -= sizes_.front().second;
  }
}

}  // namespace clpool
