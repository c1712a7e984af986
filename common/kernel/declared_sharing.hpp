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

/// Each notes a declaration in the sources whose kernels it names. Throws for one that names nothing or cannot hold.
/// `text` is "[KERNEL.]NAME=COUNT|even".
void declare_partition(std::span<const DeclarableSource> sources, const std::string& text);
/// `text` is "[KERNEL.]NAME=sum|min|max".
void declare_reduction(std::span<const DeclarableSource> sources, const std::string& text);

/// Puts the source's declarations on the parameters that they name.
void apply_declared_sharing(const wire::AllowedSource& source, wire::CompiledProgram& program);

}  // namespace clpool
