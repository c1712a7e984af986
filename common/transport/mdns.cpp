#include "common/transport/mdns.hpp"

#include <algorithm>
#include <clpool/error.hpp>

#include "common/base/crypto.hpp"
#include "common/transport/frame.hpp"

namespace clpool {
namespace {

constexpr std::size_t max_sightings = 256;
constexpr std::chrono::milliseconds wait_for_more_sightings{200};

}  // namespace

std::unique_ptr<Process> announce_node(const std::string& pool, const std::string& node,
                                       const std::vector<std::string>& addresses) {
  Process::Options options{.arguments = {"announce", to_base64(pool), to_base64(node)}};
  options.arguments.insert(options.arguments.end(), addresses.begin(), addresses.end());
  try {
    return std::make_unique<Process>(helper_program("clpool-mdns"), options);
  } catch (const Error&) {
    return nullptr;
  }
}

std::vector<wire::Sighting> look_for_nodes(const std::string& pool, std::chrono::milliseconds limit,
                                           const std::function<bool(const wire::Sighting&)>& wanted) {
  std::vector<wire::Sighting> sightings;
  try {
    const Process browser(helper_program("clpool-mdns"), {.arguments = {"browse", to_base64(pool)}});
    for (auto deadline = Clock::now() + limit; sightings.size() < max_sightings;) {
      wire::Sighting sighting;
      receive_message(browser.channel(), sighting, deadline);
      if (wanted(sighting)) deadline = std::min(deadline, Clock::now() + wait_for_more_sightings);
      sightings.push_back(std::move(sighting));
    }
  } catch (const Error&) {
    // The time is up, or there is no Avahi.
  }
  return sightings;
}

}  // namespace clpool
