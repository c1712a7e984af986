// Turns the range rules in commands.proto into C++, and fails if a buffer field has none.
// usage: range_rules DESCRIPTOR_SET HEADER

#include <fmt/core.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <fstream>
#include <iostream>
#include <set>
#include <stdexcept>

#include "proto/rules.pb.h"

namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
namespace wire = clpool::wire;

std::string getter(const Descriptor& message, const std::string& field) {
  if (message.FindFieldByName(field) == nullptr) {
    throw std::runtime_error(
        fmt::format("a rule in {} names \"{}\", which is not a field of it", message.name(), field));
  }
  return fmt::format("message.{}()", field);
}

std::string visit_call(const FieldDescriptor& offset, const wire::RangeRule& rule) {
  const Descriptor& message = *offset.containing_type();
  if (!rule.has_access() || !rule.has_usage() || rule.extent_case() == wire::RangeRule::EXTENT_NOT_SET) {
    throw std::runtime_error(fmt::format("the rule on {} needs an access, a usage and an extent", offset.full_name()));
  }
  const auto both = [&](const std::string& first, const std::string& second) {
    return fmt::format("{}, {}", getter(message, first), getter(message, second));
  };
  const auto extent = rule.has_linear() ? getter(message, rule.linear())
                      : rule.has_box()  ? both(rule.box().region(), rule.box().element_size())
                                        : both(rule.rectangular().region(), rule.rectangular().pitch());
  return fmt::format("  visit({}, {}, {}, {}, {}, {});\n", getter(message, rule.buffer()),
                     wire::Access_Name(rule.access()), wire::Usage_Name(rule.usage()), rule.crosses_network(),
                     getter(message, offset.name()), extent);
}

/// The body of `for_each_range` for the message.
std::string visit_calls(const Descriptor& message) {
  std::string calls;
  std::set<std::string> ruled;
  for (int i = 0; i < message.field_count(); ++i) {
    const auto& field = *message.field(i);
    if (field.options().GetExtension(wire::whole_buffer)) ruled.insert(field.name());
    if (!field.options().HasExtension(wire::range)) continue;
    const auto& rule = field.options().GetExtension(wire::range);
    ruled.insert(rule.buffer());
    calls += visit_call(field, rule);
  }
  for (int i = 0; i < message.field_count(); ++i) {
    const auto& field = *message.field(i);
    const bool is_buffer = field.type() == FieldDescriptor::TYPE_FIXED64 || field.name().ends_with("buffer");
    if (is_buffer && !ruled.contains(field.name())) {
      throw std::runtime_error(
          fmt::format("the buffer field {} has no rule; give its offset field a (range) option", field.full_name()));
    }
    // The validator opens commands and arguments itself. A range inside any other field would go unchecked.
    const Descriptor* inner = field.message_type();
    if (inner != nullptr && message.name() != "Command" && inner->name() != "Command" && inner->name() != "Argument" &&
        !visit_calls(*inner).empty()) {
      throw std::runtime_error(
          fmt::format("{} hides a range; put the range's fields in the command", field.full_name()));
    }
  }
  return calls;
}

std::string header_for(const Descriptor& command) {
  std::string text =
      "// Generated from the rules in commands.proto.\n#pragma once\n#include \"proto/commands.pb.h\"\n"
      "namespace clpool::wire {\n"
      "// for_each_range calls visit(buffer, access, usage, crosses_network, offset, extent...).\n";
  const auto add_ranges = [&](const Descriptor& message) {
    text +=
        fmt::format("void for_each_range([[maybe_unused]] const {}& message, [[maybe_unused]] auto&& visit) {{\n{}}}\n",
                    message.name(), visit_calls(message));
  };
  add_ranges(*command.file()->FindMessageTypeByName("Argument"));
  std::string cases;
  std::string names;
  for (int i = 0; i < command.field_count(); ++i) {
    const auto& field = *command.field(i);
    add_ranges(*field.message_type());
    cases += fmt::format("    case {}: visit(command.{}()); return true;\n", field.number(), field.name());
    names += fmt::format("    case {}: return \"{}\";\n", field.number(), field.name());
  }
  return text +
         fmt::format(
             "// False for a command of no known kind.\n"
             "bool visit_command(const Command& command, auto&& visit) {{\n"
             "  switch (static_cast<int>(command.kind_case())) {{\n{}    default: return false;\n  }}\n}}\n"
             "inline const char* command_name(const Command& command) {{\n"
             "  switch (static_cast<int>(command.kind_case())) {{\n{}    default: return \"unknown\";\n  }}\n}}\n}}\n",
             cases, names);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw std::runtime_error("usage: range_rules DESCRIPTOR_SET HEADER");
    std::ifstream input(argv[1], std::ios::binary);
    google::protobuf::FileDescriptorSet files;
    google::protobuf::DescriptorPool pool(google::protobuf::DescriptorPool::generated_pool());
    if (!files.ParseFromIstream(&input) || files.file_size() != 1)
      throw std::runtime_error("cannot read the descriptor set");
    const auto* file = pool.BuildFile(files.file(0));
    if (file == nullptr) throw std::runtime_error("cannot load the descriptor set");
    const auto header = header_for(*file->FindMessageTypeByName("Command"));
    std::ofstream(argv[2]) << header;
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
