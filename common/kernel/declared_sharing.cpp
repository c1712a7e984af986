#include "common/kernel/declared_sharing.hpp"

#include <algorithm>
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

void note_sharing(wire::AllowedSource& source, const wire::Kernel& kernel, const wire::Parameter& parameter,
                  const wire::Sharing& sharing) {
  const auto refuse = [&](std::string_view why) {
    fail(ErrorKind::bad_argument, R"("{}" of kernel "{}" {})", printable(parameter.name()), printable(kernel.name()),
         why);
  };
  const auto& all = source.declared();
  if (std::any_of(all.begin(), all.end(), [&](const auto& other) { return is_about(other, kernel, parameter); }))
    refuse("is declared twice");
  if (kernel.unchecked()) refuse("has no bounds checks to enforce a declaration");
  if (sharing.kind() != wire::Sharing::PARTITION) {
    if (!parameter.may_write()) refuse("is never written, so it is no reduction; write KERNEL.NAME to mean one kernel");
    if (parameter.type().scalar() == wire::NOT_SCALAR || parameter.type().scalar() == wire::F16)
      refuse("cannot be reduced: its elements must be integers, floats or doubles, or vectors of them");
  }
  auto& declared = *source.add_declared();
  declared.set_kernel(kernel.name());
  declared.set_parameter(parameter.name());
  *declared.mutable_sharing() = sharing;
}

void note_where_named(std::span<const DeclarableSource> sources, const std::string& text,
                      const wire::Sharing& sharing) {
  const auto name = text.substr(0, text.find('='));
  const bool qualified = name.find('.') != std::string::npos;
  std::vector<std::string> buffers;
  for (const auto& [source, kernels] : sources) {
    for (const wire::Kernel* kernel : kernels) {
      for (const wire::Parameter& parameter : kernel->parameters()) {
        if (parameter.space() != wire::Parameter::GLOBAL) continue;
        buffers.push_back(qualified ? kernel->name() + "." + parameter.name() : parameter.name());
        if (buffers.back() == name) note_sharing(*source, *kernel, parameter, sharing);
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
  wire::Sharing sharing;
  sharing.set_elements(count);
  note_where_named(sources, text, sharing);
}

void declare_reduction(std::span<const DeclarableSource> sources, const std::string& text) {
  const auto value = declared_value(text);
  if (value != "sum" && value != "min" && value != "max")
    fail(ErrorKind::usage, "\"{}\" is not a reduction; write NAME=sum, NAME=min or NAME=max", printable(text));
  wire::Sharing sharing;
  sharing.set_kind(value == "sum" ? wire::Sharing::SUM : value == "min" ? wire::Sharing::MIN : wire::Sharing::MAX);
  note_where_named(sources, text, sharing);
}

void apply_declared_sharing(const wire::AllowedSource& source, wire::CompiledProgram& program) {
  for (const auto& declared : source.declared()) {
    for (auto& kernel : *program.mutable_kernels()) {
      for (auto& parameter : *kernel.mutable_parameters()) {
        if (is_about(declared, kernel, parameter)) *parameter.mutable_sharing() = declared.sharing();
      }
    }
  }
}

}  // namespace clpool
