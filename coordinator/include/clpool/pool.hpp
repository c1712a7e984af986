#pragma once

#include <clpool/catalog.hpp>
#include <clpool/device.hpp>
#include <clpool/session.hpp>
#include <clpool/source.hpp>
#include <clpool/types.hpp>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace clpool {

/// A kernel by its allowlisted name, or by its source.
struct KernelRef {
  std::string name;  ///< May be empty if there is a source.
  std::optional<Source> source;
};

/// How kernels compute with `double`: by the device's own arithmetic, or with integers, on any device.
enum class F64 { native, emulate };

/// What a job asks of a device.
struct Needs {
  std::vector<KernelRef> kernels;
  std::string on;  ///< "NODE" or "NODE:DEVICE"; any if empty.
  std::uint64_t memory = 0;
  bool strict_floats = false;
  bool hurry = false;  ///< Hardly waits for a silent worker, and does not search the LAN for one that has moved.
  std::vector<Content> contents;  ///< Its large inputs. A worker that has them in its cache is preferred.
  bool divisible = false;         ///< The job can run in pieces, so a device with less than `memory` fits too.
  F64 f64 = F64::native;          ///< A device that is given for `emulate` keeps that in `connect`.
};

/// A session that is open on a worker.
struct Job {
  std::string user;          ///< The node that opened it.
  std::uint32_t device = 0;  ///< The device's index.
  std::uint64_t memory = 0;  ///< Bytes of buffers.
  bool running = false;
};

/// What a node's owner last said with `clpool resume`, `pause` or `drain`.
enum class Lending { lending, paused, draining };

/// A member of the pool, as it answered just now.
struct Node {
  std::string name;
  std::vector<std::string> roles;
  bool is_self = false;
  bool online = false;
  std::string address;
  std::string problem;  ///< Why a worker is not online.
  std::vector<Device> devices;
  std::vector<Job> jobs;
  Lending lending = Lending::lending;
};

/// This node's view of its pool. Copies share it, and any thread may call it.
class Pool {
 public:
  /// The pool that this node has joined. Throws `no_pool` if there is none. An empty `home` means $CLPOOL_HOME or the
  /// usual folders.
  static Pool open(const std::filesystem::path& home = {});
  /// This machine's own devices, behind a private daemon that allows the shipped kernels, `sources` and what is
  /// published to it. Its one node is named "local".
  static Pool local(const std::vector<Source>& sources = {});
  /// The same, but its one device is the reference interpreter, Oclgrind. Throws `no_device` if that is not installed.
  static Pool reference(const std::vector<Source>& sources = {});
  /// Where this node keeps files that it can do without.
  static std::filesystem::path cache_folder(const std::filesystem::path& home = {});

  /// Every member, by name.
  std::vector<Node> nodes() const;
  /// The devices that fit, best first. Throws if there is none, giving the reason for each.
  std::vector<Device> devices(const Needs& needs = {}) const;

  /// Notes those of the devices' speeds that are not 0, for `devices` to go by from now on.
  void remember(std::span<const Device> measured) const;

  Session connect(const Device& device) const;
  /// A session on the best device that fits.
  Session connect(const Needs& needs = {}) const;

  /// What each worker's allowlist holds.
  Catalog kernels() const;
  /// Offers the source to every worker, in place of this author's earlier version of that file with those options. It
  /// returns the names of the workers that answered, once they have it; the others hear of it from them. A worker runs
  /// it only if its owner takes kernels from authors.
  std::vector<std::string> publish(const Source& source) const;
  /// The same, but it waits for that device's worker alone, and throws unless that one has the source.
  void publish(const Source& source, const Device& device) const;
  /// Takes back what this author has published, by the file's path or base name, or by the start of a digest.
  std::vector<std::string> withdraw(const std::string& name) const;

  struct State;

 private:
  explicit Pool(std::shared_ptr<State> state) : state_(std::move(state)) {}
  std::shared_ptr<State> state_;
};

}  // namespace clpool
