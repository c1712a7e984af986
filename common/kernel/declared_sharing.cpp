#include "common/kernel/declared_sharing.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "proto/allowlist.pb.h"

namespace clpool {
namespace {

std::string declared_value(const std::string& text) {
  const auto equals = text.find('=');
  return equals == std::string::npos ? "" : text.substr(equals + 1);
}

bool is_about(const wire::DeclaredSharing& declared, const wire::Kernel& kernel, const wire::Parameter& parameter) {
  return declared.kernel() == kernel.name() && declared.parameter() == parameter.name();
}

void note_partition(wire::AllowedSource& source, const wire::Kernel& kernel, const wire::Parameter& parameter,
                    std::uint32_t elements) {
  const auto refuse = [&](std::string_view why) {
    fail(ErrorKind::bad_argument, R"("{}" of kernel "{}" {})", printable(parameter.name()), printable(kernel.name()),
         why);
  };
  const auto& all = source.declared();
  if (std::any_of(all.begin(), all.end(), [&](const auto& other) { return is_about(other, kernel, parameter); }))
    refuse("is declared twice");
  if (kernel.unchecked()) refuse("has no bounds checks to enforce a declaration");
  auto& declared = *source.add_declared();
  declared.set_kernel(kernel.name());
  declared.set_parameter(parameter.name());
  declared.mutable_sharing()->set_elements(elements);
}

std::string proved_use(const wire::Parameter& parameter) {
  if (!parameter.may_write()) return "is never written";
  if (!parameter.has_accumulation())
    return "is not proved to be a reduction, so a job runs whole if its pieces would share it. A reduction has bounds "
           "checks, and touches the buffer only by one kind of integer atomic, whose result it does not use";
  std::string operation = wire::Accumulation::Operation_Name(parameter.accumulation().operation());
  for (char& letter : operation) letter = static_cast<char>(std::tolower(letter));
  return fmt::format("is proved to be a reduction by {}, and splits without a declaration", operation);
}

void for_each_named(std::span<const DeclarableSource> sources, const std::string& text, auto use) {
  const auto name = text.substr(0, text.find('='));
  const bool qualified = name.find('.') != std::string::npos;
  std::vector<std::string> buffers;
  for (const auto& [source, kernels] : sources) {
    for (const wire::Kernel* kernel : kernels) {
      for (const wire::Parameter& parameter : kernel->parameters()) {
        if (parameter.space() != wire::Parameter::GLOBAL) continue;
        buffers.push_back(qualified ? kernel->name() + "." + parameter.name() : parameter.name());
        if (buffers.back() == name) use(*source, *kernel, parameter);
      }
    }
  }
  if (std::ranges::count(buffers, name) == 0)
    fail(ErrorKind::bad_argument, "no kernel here has a global buffer \"{}\"{}", printable(name),
         suggestion(name, buffers));
}

}  // namespace

void declare_partition(std::span<const DeclarableSource> sources, const std::string& text) {
  const auto value = declared_value(text);
  std::uint32_t count = 0;
  const auto* const end = std::from_chars(value.data(), value.data() + value.size(), count).ptr;
  if (value != "even" && (count == 0 || end != value.data() + value.size())) {
    fail(ErrorKind::usage, "\"{}\" is not a partition; write NAME=COUNT, with the elements for each item, or NAME=even",
         printable(text));
  }
  for_each_named(sources, text, [&](auto& source, const auto& kernel, const auto& parameter) {
    note_partition(source, kernel, parameter, count);
  });
}

std::vector<std::string> check_declared_reduction(std::span<const DeclarableSource> sources, const std::string& text) {
  const auto value = declared_value(text);
  if (value != "sum" && value != "min" && value != "max")
    fail(ErrorKind::usage, "\"{}\" is not a reduction; write NAME=sum, NAME=min or NAME=max", printable(text));
  std::vector<std::string> hints;
  for_each_named(sources, text, [&](const auto& /*source*/, const auto& kernel, const auto& parameter) {
    hints.push_back(fmt::format(R"(--reduce {} has no effect: "{}" of kernel "{}" {})", printable(text),
                                printable(parameter.name()), printable(kernel.name()), proved_use(parameter)));
  });
  return hints;
}

void apply_declared_sharing(const wire::AllowedSource& source, wire::CompiledProgram& program) {
  for (const auto& declared : source.declared()) {
    // Allowlists of earlier releases hold reductions too.
    if (declared.sharing().kind() != wire::Sharing::PARTITION) continue;
    for (auto& kernel : *program.mutable_kernels()) {
      for (auto& parameter : *kernel.mutable_parameters()) {
        if (is_about(declared, kernel, parameter)) *parameter.mutable_sharing() = declared.sharing();
      }
    }
  }
}

}  // namespace clpool
