#pragma once

#include <span>
#include <string>
#include <vector>

namespace clpool {
namespace wire {
class AllowedSource;
class CompiledProgram;
class Kernel;
}  // namespace wire

struct DeclarableSource {
  wire::AllowedSource* source;
  std::vector<const wire::Kernel*> kernels;
};

/// Notes "[KERNEL.]NAME=COUNT|even" in the sources whose kernels it names. Throws if it names nothing or cannot hold.
void declare_partition(std::span<const DeclarableSource> sources, const std::string& text);
/// "[KERNEL.]NAME=sum|min|max" changes nothing, as only the compiler's proof counts. Gives a hint for each buffer that
/// it names, which says what was proved.
std::vector<std::string> check_declared_reduction(std::span<const DeclarableSource> sources, const std::string& text);

/// Puts the source's partitions on the parameters that they name.
void apply_declared_sharing(const wire::AllowedSource& source, wire::CompiledProgram& program);

}  // namespace clpool
