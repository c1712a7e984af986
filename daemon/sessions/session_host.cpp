#include "daemon/sessions/session_host.hpp"

#include <malloc.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <condition_variable>
#include <map>
#include <random>

#include "common/base/text.hpp"
#include "common/identity/peers.hpp"
#include "common/transport/flow.hpp"
#include "daemon/monitoring/audited_programs.hpp"
#include "daemon/sessions/session_lanes.hpp"
#include "daemon/sessions/worker_session.hpp"
#include "daemon/tickets/dial.hpp"
#include "worker/allowlist/emulated_doubles.hpp"
#include "worker/conformance/gate.hpp"
#include "worker/supervisor/executor_pool.hpp"

namespace clpool {
namespace {

/// All peers together leave the rest of a device's memory to its driver, unless the owner gives one peer more.
constexpr double all_peers_share = 0.95;

/// A client whose machine has gone says nothing, so have TCP ask.
void notice_vanishing(int socket) {
  const auto set = [&](int level, int option, int value) { ::setsockopt(socket, level, option, &value, sizeof value); };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, 5);
  set(IPPROTO_TCP, TCP_KEEPINTVL, 1);
  set(IPPROTO_TCP, TCP_USER_TIMEOUT, 15'000);
}

void say_closing(FramedStream& stream, const wire::Closing& closing) {
  wire::Reply reply;
  *reply.mutable_closing() = closing;
  stream.add(reply);
  try {
    stream.flush();
    stream.tls().flush(Clock::now() + std::chrono::seconds(1));
  } catch (const Error&) {
    // The client has gone, and needs no reason.
  }
}

}  // namespace

class SessionHost::State {
 public:
  State(std::vector<wire::Device> devices, ProgramSource& programs, const Peers& peers, const Config::Limits& limits,
        const std::filesystem::path& cache_folder)
      : devices_(devices),
        programs_(programs),
        limits_(limits),
        peers_(peers),
        executors_(std::move(devices), limits.executor_idle),
        cache_(cache_folder, cache_folder.empty() ? 0 : limits.cache_mib << 20U,
               [this] { return std::ranges::any_of(sessions(), &SessionSummary::busy); }) {}

  ~State() {
    end_sessions([](const Peer&) { return true; }, "the worker is stopping");
    stopping_ = true;
    janitor_bell_.ring();
  }

  void open_session(TlsStream& stream, const Peer& peer, const wire::OpenSession& request, wire::Welcome welcome) {
    const std::uint32_t device = request.device();
    if (device >= devices_.size())
      fail(ErrorKind::no_device, "this worker has {} devices, so none is number {}", devices_.size(), device);
    require_admitted(devices_[device]);
    const std::lock_guard lock(mutex_);
    if (auto reason = refusal()) throw std::move(*reason);
    require_room_for_session(peer);
    const MemoryShare share{pot(peer.key, device, limits_.memory_share),
                            pot("", device, std::max(limits_.memory_share, all_peers_share))};

    auto& opened = *welcome.mutable_session();
    opened.set_id(++last_id_);
    *opened.mutable_device() = request.emulate_f64() ? with_emulated_doubles(devices_[device]) : devices_[device];
    opened.set_memory_limit(share.peer.limit);
    opened.set_cache_limit(cache_.limit());
    opened.set_packs(request.packs());
    opened.set_max_lanes(std::clamp(std::thread::hardware_concurrency(), 1U, max_lanes));
    opened.set_max_timeout_ms(static_cast<std::uint64_t>(std::chrono::milliseconds(limits_.max_timeout).count()));

    auto added = std::make_unique<Hosted>(
        peer, device, LinkGauge::Options{opened.packs(), opened.max_lanes(), leads_to_same_host(stream.fd())});
    added->thread = std::jthread([this, &hosted = *added, share, welcome, stream = std::move(stream)]() mutable {
      try {
        serve(hosted, FramedStream(std::move(stream), window_bytes, &hosted.gauge), share, welcome);
      } catch (const std::exception& error) {
        spdlog::error("a session of {} failed: {}", printable(hosted.peer.name), printable(error.what()));
      }
      hosted.over = true;
      janitor_bell_.ring();
    });
    sessions_.emplace(last_id_, std::move(added));
  }

  void open_lane(TlsStream& stream, const Peer& peer, const wire::OpenLane& lane, const wire::Welcome& welcome) {
    const std::lock_guard lock(mutex_);
    const auto found = sessions_.find(lane.session());
    if (found == sessions_.end() || found->second->peer.key != peer.key)
      fail(ErrorKind::lost, "you have no such session here");
    found->second->lanes.add(stream, lane.upload(), welcome);
  }

  void open_link(TlsStream& stream, const LinkEnd& receiver, std::uint64_t source, const wire::Welcome* welcome) {
    const std::lock_guard lock(mutex_);
    const auto found = sessions_.find(source);
    if (found == sessions_.end() || found->second->data == nullptr) fail(ErrorKind::lost, "it has ended");
    Link link(std::move(stream));
    if (welcome != nullptr) link.add(*welcome);
    found->second->data->outbox.add_link(receiver, std::move(link));
  }

  void cut_links(const std::function<bool(const std::string&)>& unwanted) {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, hosted] : sessions_) {
      if (hosted->data == nullptr) continue;
      hosted->data->outbox.cut_links(unwanted);
      hosted->data->inbox.cut_links(unwanted);
    }
  }

  void end_sessions(const std::function<bool(const Peer&)>& unwanted, const std::string& reason) {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, hosted] : sessions_) {
      if (unwanted(hosted->peer)) hosted->status.ask_to_end({ErrorKind::lost, reason});
    }
  }

  std::vector<SessionSummary> sessions() {
    const std::lock_guard lock(mutex_);
    std::vector<SessionSummary> summaries;
    for (const auto& [id, hosted] : sessions_) {
      if (!hosted->over)
        summaries.push_back({hosted->peer.name, hosted->device, hosted->status.memory, hosted->status.busy});
    }
    return summaries;
  }

  Config::Limits limits() {
    const std::lock_guard lock(mutex_);
    return limits_;
  }

  void set_limits(const Config::Limits& limits) {
    const std::lock_guard lock(mutex_);
    limits_ = limits;
  }

  ContentCache& cache() { return cache_; }
  wire::Lending lending() const { return lending_; }

  std::optional<Error> refusal() const {
    if (lending_ == wire::LENDING) return {};
    return Error(ErrorKind::no_device,
                 fmt::format("its owner {}, so it takes no new jobs until `clpool resume` is run there",
                             lending_ == wire::PAUSED ? "has paused it" : "is draining it"));
  }

  void set_lending(wire::Lending lending) {
    lending_ = lending;
    if (lending == wire::PAUSED) end_sessions([](const Peer&) { return true; }, "the worker's owner has paused it");
    janitor_bell_.ring();
  }

  bool drain(Deadline deadline) {
    std::unique_lock lock(mutex_);
    if (lending_ == wire::LENDING) lending_ = wire::DRAINING;
    return session_ended_.wait_until(lock, deadline, [this] { return sessions_.empty(); });
  }

 private:
  struct Hosted {
    Hosted(Peer peer, std::uint32_t device, LinkGauge::Options link)
        : peer(std::move(peer)), device(device), gauge(link, status.doorbell) {}
    Peer peer;
    std::uint32_t device;
    SessionStatus status;
    LinkGauge gauge;
    SessionLanes lanes;
    SessionData* data = nullptr;  ///< While it is served. Under the lock.
    std::atomic<bool> over = false;
    std::jthread thread;
  };

  void require_room_for_session(const Peer& peer) const {
    std::uint32_t own = 0;
    std::uint32_t all = 0;
    for (const auto& [id, hosted] : sessions_) {
      if (hosted->over) continue;
      ++all;
      if (hosted->peer.key == peer.key) ++own;
    }
    if (own >= limits_.sessions)
      fail(ErrorKind::limit, "you have {} sessions open here, which is the owner's limit; close one first", own);
    if (all >= limits_.all_sessions)
      fail(ErrorKind::limit, "the members have {} sessions open here, which is the owner's limit; try again later",
           all);
  }

  bool has_long_neighbour(const Hosted& hosted) {
    const std::lock_guard lock(mutex_);
    return std::ranges::any_of(sessions_, [&](const auto& entry) {
      const Hosted& other = *entry.second;
      return &other != &hosted && other.device == hosted.device && !other.over && other.status.busy &&
             other.status.in_long_dispatch;
    });
  }

  MemoryPot& pot(const std::string& peer, std::uint32_t device, double share) {
    auto& pot = pots_[{peer, device}];
    pot.limit = static_cast<std::uint64_t>(static_cast<double>(devices_[device].memory()) * share);
    return pot;
  }

  TlsStream dial(const LinkEnd& source, std::uint64_t receiver) {
    const std::string& own_key = peers_.membership().key().public_key();
    if (source.first != own_key) return dial_link(peers_, source, receiver);
    auto [near, far] = link_within(peers_.tls());
    open_link(far, {own_key, receiver}, source.second, nullptr);
    return std::move(near);
  }

  /// Links reach the session for as long as the result lives.
  auto show_data(Hosted& hosted, SessionData& data) {
    const auto hide = [this](Hosted* shown) {
      const std::lock_guard lock(mutex_);
      shown->data = nullptr;
    };
    const std::lock_guard lock(mutex_);
    hosted.data = &data;
    return std::unique_ptr<Hosted, decltype(hide)>(&hosted, hide);
  }

  void serve(Hosted& hosted, FramedStream stream, MemoryShare share, const wire::Welcome& welcome) {
    notice_vanishing(stream.tls().fd());
    auto executor = executors_.lease(hosted.peer.key, hosted.device);
    janitor_bell_.ring();
    const std::chrono::milliseconds max_timeout(welcome.session().max_timeout_ms());
    executor->begin_session(max_timeout);
    std::deque<std::pair<std::uint64_t, ContentCache::Unsaved>> keeps;
    {
      PageMemory pages(page_memory_);
      QuestionBackoff questions;
      const LaneContext lane_context{*executor, hosted.gauge, pages, questions, cache_, hosted.peer.key};
      hosted.lanes.start(lane_context);
      const std::unique_ptr<SessionLanes, decltype([](SessionLanes* lanes) { lanes->stop(); })> stop_lanes(
          &hosted.lanes);
      SessionData data(
          *executor, [this, id = welcome.session().id()](const LinkEnd& source) { return dial(source, id); },
          std::max<std::chrono::milliseconds>(max_timeout, std::chrono::hours(1)), cache_, hosted.peer.key);
      const auto shown = show_data(hosted, data);
      stream.add(welcome);
      const Actor user{hosted.peer.name, hosted.peer.key};
      const wire::Device& device = welcome.session().device();
      AuditedPrograms programs(programs_, user, device);
      hosted.status.on_error = [user](std::string_view event, const Error& error) {
        if (error.kind() != ErrorKind::poisoned && error.kind() != ErrorKind::cancelled &&
            error.kind() != ErrorKind::lost)
          audit_error(event, user, error);
      };
      hosted.status.device_is_taken = [this, &hosted] { return has_long_neighbour(hosted); };
      const auto closing =
          WorkerSession(stream, hosted.gauge, device, *executor, programs, share, hosted.status, data).run();
      const Error reason = from_wire(closing.failure());
      spdlog::log(reason.kind() == ErrorKind::lost ? spdlog::level::debug : spdlog::level::warn,
                  "a session of {} ended: {}", printable(hosted.peer.name), printable(reason.what()));
      hosted.status.on_error("failed", reason);
      say_closing(stream, closing);
      keeps = data.take_keeps();
    }
    if (executor->end_session()) executors_.give_back(hosted.peer.key, hosted.device, std::move(executor));
    for (const auto& [list, range] : keeps) cache_.save_later(range);
  }

  /// Joins the threads of ended sessions, and tends the executors.
  void tend() {
    for (;;) {
      Deadline next = never;
      try {
        // The owner wants the device's memory back too.
        if (lending_ == wire::PAUSED) executors_.expire_all();
        next = executors_.tend();
      } catch (const Error& error) {
        spdlog::warn("no spare executor: {}", printable(error.what()));
        next = Clock::now() + std::chrono::seconds(1);
      }
      // With no executor left the worker is at rest, and the C library would keep the memory of its busiest moment.
      if (next == never) ::malloc_trim(0);
      wait_for(janitor_bell_.fd(), POLLIN, next);
      janitor_bell_.clear();
      const std::lock_guard lock(mutex_);
      std::erase_if(sessions_, [](const auto& entry) { return entry.second->over.load(); });
      session_ended_.notify_all();
      if (stopping_ && sessions_.empty()) return;
    }
  }

  const std::vector<wire::Device> devices_;
  ProgramSource& programs_;
  Config::Limits limits_;  ///< Under the lock.
  const Peers& peers_;
  ExecutorPool executors_;
  Doorbell janitor_bell_;
  std::atomic<bool> stopping_ = false;

  std::mutex mutex_;
  /// A ticket from before a restart must not name a session from after it.
  std::uint64_t last_id_ = std::uint64_t{std::random_device()()} << 24U;
  std::map<std::pair<std::string, std::uint32_t>, MemoryPot> pots_;  ///< By peer and device. No peer stands for all.
  std::map<std::uint64_t, std::unique_ptr<Hosted>> sessions_;
  std::condition_variable session_ended_;
  std::atomic<wire::Lending> lending_ = wire::LENDING;
  PageMemory::Budget page_memory_;
  ContentCache cache_;
  std::jthread janitor_{[this] { tend(); }};
};

SessionHost::SessionHost(std::vector<wire::Device> devices, ProgramSource& programs, const Peers& peers,
                         const Config::Limits& limits, const std::filesystem::path& cache_folder)
    : state_(std::make_unique<State>(std::move(devices), programs, peers, limits, cache_folder)) {}

SessionHost::~SessionHost() = default;

void SessionHost::adopt(TlsStream& stream, const Peer& peer, const wire::Hello& hello, wire::Welcome welcome) {
  if (hello.has_session()) return state_->open_session(stream, peer, hello.session(), std::move(welcome));
  if (hello.has_lane()) return state_->open_lane(stream, peer, hello.lane(), welcome);
  state_->open_link(stream, {peer.key, hello.link().receiver()}, hello.link().source(), &welcome);
}

void SessionHost::end_sessions(const std::function<bool(const Peer&)>& unwanted, const std::string& reason) {
  state_->end_sessions(unwanted, reason);
}

void SessionHost::cut_links(const std::function<bool(const std::string&)>& unwanted) { state_->cut_links(unwanted); }

bool SessionHost::may_have_cached(const std::string& peer, const std::string& fingerprint) const {
  return state_->cache().may_have(peer, fingerprint);
}

Config::Limits SessionHost::limits() const { return state_->limits(); }
void SessionHost::set_limits(const Config::Limits& limits) { state_->set_limits(limits); }
void SessionHost::set_lending(wire::Lending lending) { state_->set_lending(lending); }
wire::Lending SessionHost::lending() const { return state_->lending(); }
std::optional<Error> SessionHost::refusal() const { return state_->refusal(); }
bool SessionHost::drain(Deadline deadline) { return state_->drain(deadline); }
std::vector<SessionSummary> SessionHost::sessions() const { return state_->sessions(); }

}  // namespace clpool
