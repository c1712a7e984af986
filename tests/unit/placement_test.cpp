#include "coordinator/pool/placement.hpp"

#include "common/base/fail.hpp"
#include "tests/support/catch.hpp"

namespace clpool {
namespace {

class Offers {
 public:
  /// A worker with one device of 1000 bytes, which can run the kernel.
  wire::Description& add(const std::string& name, wire::Device::Kind kind, const std::string& digest = "aaaa") {
    answers_.push_back({.member = {.name = name}});
    auto& description = *answers_.back().answer.welcome.mutable_description();
    auto& offer = *description.add_offers();
    offer.mutable_device()->set_name("Device of " + name);
    offer.mutable_device()->set_kind(kind);
    offer.mutable_device()->set_memory(1000);
    offer.set_memory_limit(900);
    offer.add_digests(digest);
    return description;
  }

  void add_refusing(const std::string& name, ErrorKind kind, const std::string& why) {
    to_wire(Error(kind, why), *add(name, wire::Device::GPU).mutable_offers(0)->mutable_refusal());
  }

  void add_silent(const std::string& name) {
    answers_.push_back({{.name = name}, {.error = Error(ErrorKind::unreachable, "it is off")}});
  }

  std::string order(Needs needs = {}, const Speeds& speeds = {}) const {
    needs.kernels = {{"k"}, {"k"}};
    std::string names;
    for (const auto& device : Placement(needs).rank(answers_, speeds)) names += device.node + " ";
    return names;
  }

 private:
  std::vector<MemberAnswer> answers_;
};

void add_job(wire::Description& description, std::uint64_t memory, bool busy) {
  auto& job = *description.add_jobs();
  job.set_memory(memory);
  job.set_busy(busy);
}

TEST_CASE("measured speeds of devices and links count") {
  Offers offers;
  for (const char* name : {"one", "two"}) offers.add(name, wire::Device::GPU);
  const Needs large{.memory = 1U << 30U, .divisible = true};
  REQUIRE(offers.order(large) == "one two ");
  Speeds slow_device;
  slow_device.add(std::array{Device{.node = "one", .name = "Device of one", .speed = 3e10}});
  REQUIRE(offers.order({}, slow_device) == "two one ");
  Speeds slow_link;
  slow_link.add(std::array{Device{.node = "one", .name = "Device of one", .link_speed = 1e7}});
  REQUIRE(offers.order({}, slow_link) == "one two ");
  REQUIRE(offers.order(large, slow_link) == "two one ");
}

TEST_CASE("GPUs come first, then low load, then free memory") {
  Offers offers;
  offers.add("cpu", wire::Device::CPU);
  add_job(offers.add("busy", wire::Device::GPU), 0, true);
  add_job(offers.add("full", wire::Device::GPU), 800, false);
  offers.add("free", wire::Device::GPU);
  offers.add_silent("off");
  offers.add_refusing("strict", ErrorKind::not_allowed, "no");
  REQUIRE(offers.order() == "free full busy cpu ");
  REQUIRE(offers.order({.memory = 500}) == "free busy cpu full ");
  REQUIRE(offers.order({.on = "BUSY"}) == "busy ");
  REQUIRE(offers.order({.on = "cpu:0"}) == "cpu ");
  REQUIRE_ERROR(offers.order({.on = "cpu:gpu"}), no_device, "no device fits \"gpu\"", "0 (Device of cpu)");
  REQUIRE_ERROR(offers.order({.on = "off"}), unreachable, "off: it is off");
  REQUIRE_ERROR(offers.order({.on = "free", .memory = 901}), out_of_memory, "901 bytes", "900 bytes");
  REQUIRE_ERROR(offers.order({.on = "free", .strict_floats = true}), unsupported, "strict");
}

TEST_CASE("when nothing fits, each device has its say") {
  Offers offers;
  REQUIRE_ERROR(offers.order(), no_device, "no worker");
  offers.add_silent("off");
  offers.add_refusing("a", ErrorKind::not_allowed, "type this");
  offers.add_refusing("b", ErrorKind::not_allowed, "type that");
  REQUIRE_ERROR(offers.order(), not_allowed, "off: it is off", "a:0 (Device of a): type this", "type that");
  offers.add_refusing("c", ErrorKind::unsupported, "no fp64");
  REQUIRE_ERROR(offers.order(), no_device, "type this", "no fp64");
}

TEST_CASE("a worker that does not emulate doubles is passed over when a job asks for that") {
  Offers offers;
  offers.add("old", wire::Device::GPU);
  REQUIRE_ERROR(offers.order({.f64 = F64::emulate}), unsupported, "old:0", "cannot emulate doubles");
  offers.add("new", wire::Device::CPU).mutable_offers(0)->mutable_device()->set_emulates_f64(true);
  REQUIRE(offers.order({.f64 = F64::emulate}) == "new ");
}

TEST_CASE("for strict floats, devices that have doubles come first") {
  Offers offers;
  offers.add("narrow", wire::Device::GPU).mutable_offers(0)->mutable_device()->set_strict_floats(true);
  auto& wide = *offers.add("wide", wire::Device::CPU).mutable_offers(0)->mutable_device();
  wide.set_strict_floats(true);
  wide.set_fp64(true);
  REQUIRE(offers.order() == "narrow wide ");
  REQUIRE(offers.order({.strict_floats = true}) == "wide narrow ");
}

TEST_CASE("a name must mean one kernel") {
  Offers offers;
  offers.add("a", wire::Device::GPU, "aaaa");
  offers.add("b", wire::Device::CPU, "bbbb");
  REQUIRE_ERROR(offers.order(), ambiguous, "aaaa on a", "bbbb on b");
  REQUIRE(offers.order({.on = "b"}) == "b ");
  offers.add_refusing("c", ErrorKind::ambiguous, "cccc and dddd");
  REQUIRE_ERROR(offers.order(), ambiguous, "cccc and dddd");
}

}  // namespace
}  // namespace clpool
