#include "worker/conformance/trial.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <sstream>

#include "common/base/embedded.hpp"
#include "common/base/fail.hpp"
#include "common/kernel/source.hpp"
#include "worker/allowlist/compile.hpp"

namespace clpool {

std::span<const EmbeddedFile> conformance_files();

namespace {

constexpr std::uint64_t suite_program = 1;
constexpr std::uint64_t suite_lines = 256;
constexpr std::uint64_t scratch_bytes = 256;
constexpr std::uint64_t group_items = 8;
constexpr std::size_t guarded_bytes = 40;
constexpr std::chrono::minutes trial_patience{3};

struct Expectation {
  std::size_t line = 0;
  std::string name;
  std::uint64_t value = 0;
};

std::vector<Expectation> expectations() {
  std::vector<Expectation> found;
  std::istringstream suite{std::string(conformance_suite())};
  std::size_t number = 0;
  for (std::string line; std::getline(suite, line);) {
    ++number;
    if (!line.starts_with("  EXPECT(\"")) continue;
    const auto name = line.find('"') + 1;
    found.push_back({number, line.substr(name, line.find('"', name) - name),
                     std::stoull(line.substr(line.rfind(',') + 1), nullptr, 0)});
  }
  return found;
}

template <class T>
std::string counting_bytes(std::size_t count, T first) {
  std::vector<T> values(count);
  std::iota(values.begin(), values.end(), first);
  return {reinterpret_cast<const char*>(values.data()), count * sizeof(T)};
}

void add_argument(wire::Dispatch& dispatch, wire::Argument::Kind kind, std::uint64_t buffer, std::uint64_t offset,
                  std::uint64_t length) {
  auto& argument = *dispatch.add_arguments();
  argument.set_kind(kind);
  argument.set_buffer(buffer);
  argument.set_offset(offset);
  argument.set_length(length);
}

}  // namespace

std::string_view conformance_suite() { return conformance_files().front().text; }

Trial::Trial(wire::Device device)
    : device_(std::move(device)), executor_(device_), validator_(device_, device_.memory()) {
  executor_.begin_session(trial_patience);
  wire::CompileRequest request;
  *request.mutable_device() = device_;
  *request.mutable_source() = bundle_source(conformance_suite(), "suite.cl", {});
  const AllowedProgram program{.compiled = run_compiler(request)};
  const auto opened = executor_.load(suite_program, program);
  if (opened.has_failure()) throw from_wire(opened.failure());
  kernels_ = std::make_shared<KernelTable>(program.compiled.kernels());
  validator_.add_program(suite_program, kernels_);
}

wire::Request Trial::request_for(std::string_view name) {
  const auto kernel = std::find_if(kernels_->begin(), kernels_->end(), [&](auto& each) { return each.name() == name; });
  wire::Request request;
  wire::CommandList& list = *request.mutable_list();
  const auto create = [&](std::uint64_t size) {
    auto& command = *list.add_commands()->mutable_create();
    command.set_buffer(++last_id_);
    command.set_size(size);
    command.set_access(wire::READ | wire::WRITE | wire::HOST_READ | wire::HOST_WRITE);
    command.set_usage(wire::TRANSFER | wire::DISPATCH);
    return last_id_;
  };
  const std::string ints = counting_bytes<std::int32_t>(12, 1);
  list.set_result_bytes(suite_lines * sizeof(std::uint64_t));
  const std::uint64_t results = create(list.result_bytes());
  const std::uint64_t whole = create(ints.size());
  const std::uint64_t scratch = create(scratch_bytes);
  auto& update = *list.add_commands()->mutable_update();
  update.set_buffer(whole);
  update.set_length(ints.size());
  update.set_data(ints);

  wire::Dispatch dispatch;
  dispatch.set_program(suite_program);
  dispatch.set_kernel(static_cast<std::uint32_t>(kernel - kernels_->begin()));
  dispatch.set_strict_floats(name == "strict");
  dispatch.set_out_of_bounds(wire::Dispatch::ZERO);
  dispatch.set_timeout_ms(std::chrono::milliseconds(trial_patience).count());
  dispatch.add_global(group_items);
  dispatch.add_local(group_items);
  dispatch.add_origin(std::uint64_t{1} << 32U);
  add_argument(dispatch, wire::Argument::RANGE, results, 0, list.result_bytes());
  add_argument(dispatch, wire::Argument::RANGE, whole, 0, ints.size());
  add_argument(dispatch, wire::Argument::RANGE, whole, ints.size() / 3, ints.size() / 3);
  add_argument(dispatch, wire::Argument::RANGE, scratch, 0, scratch_bytes);
  dispatch.add_arguments()->set_value(counting_bytes<std::uint8_t>(guarded_bytes, 0));
  dispatch.add_arguments()->set_value(counting_bytes<std::int32_t>(1, 0));
  if (dispatch.arguments_size() < kernel->parameters_size())
    add_argument(dispatch, wire::Argument::LOCAL, 0, 0, group_items * sizeof(std::int32_t));
  for (int run = 0; run < 2; ++run) *list.add_commands()->mutable_dispatch() = dispatch;

  auto& read = *list.add_commands()->mutable_read();
  read.set_buffer(results);
  read.set_length(list.result_bytes());
  return request;
}

std::vector<std::uint64_t> Trial::run(const wire::Request& request, wire::Outcome& outcome) {
  Tally tally;
  const std::string bytes = request.SerializeAsString();
  const auto validated = validator_.validate(request.list(), 0, tally);
  executor_.submit(validated, tally, std::as_bytes(std::span(bytes)), {});
  if (!executor_.await_outcome(Clock::now() + trial_patience))
    fail(ErrorKind::device, "it crashed or hung ({})", executor_.end());
  const auto results = executor_.take_outcome(outcome);
  if (outcome.has_failure()) throw from_wire(outcome.failure());
  std::vector<std::uint64_t> values(suite_lines);
  std::memcpy(values.data(), results.data(), results.size());
  return values;
}

std::optional<std::string> Trial::first_failure(std::string_view kernel) {
  wire::Outcome outcome;
  const auto values = run(request_for(kernel), outcome);
  for (const auto& [line, name, value] : expectations()) {
    const auto colon = name.find(": ");
    if ((colon == std::string::npos ? "common" : name.substr(0, colon)) != kernel ||
        (name.starts_with("double") && !device_.fp64()))
      continue;
    if (values.at(line) != value)
      return fmt::format("\"{}\" gave {:#x} instead of {:#x}", name, values.at(line), value);
  }
  if (outcome.warnings().empty() == (kernel == "common" || kernel == "groups"))
    return "accesses out of bounds were not reported as they happened";
  return {};
}

}  // namespace clpool
