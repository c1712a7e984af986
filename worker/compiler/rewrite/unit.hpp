#pragma once

#include <clang/AST/Expr.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"
#include "worker/compiler/rewrite/types.hpp"

namespace clpool {

/// Something that a checked pointer can point into, as a fault record describes it.
struct Object {
  std::uint32_t id;
  std::uint64_t size;
  std::uint64_t element_size;

  auto operator<=>(const Object&) const = default;
};

struct WrittenFunction {
  std::string name;
  bool complete = false;
  bool uses_item = false;
  std::size_t barriers = 0;            ///< Its own, and its calls of functions that have any.
  std::size_t skippable_barriers = 0;  ///< Likewise, its branches that have one.
  std::set<Object> objects;            ///< The variables and literals that it points to.
};

/// What the checked, or the unchecked, functions of one rewritten source share. Each part is written on first use, so
/// code that no kernel reaches is neither judged nor sent to the driver.
class Unit {
 public:
  Unit(const clang::ASTContext& context, const wire::Device& device, wire::CompiledProgram& program, bool checked);

  const clang::ASTContext& context;
  const bool checked;
  const bool on_cpu;
  const bool interpreted;  ///< The device is Oclgrind.
  TypeTable types;
  bool skips_barrier_in_loop = false;

  /// Throws if the function, or one that it calls, is refused.
  const WrittenFunction& function(const clang::FunctionDecl& definition);
  /// Declares a table in constant memory, once for each `key`.
  std::string constant(const void* key, clang::QualType type, const std::function<std::string()>& initializer);
  /// Defines a function, unless it has been.
  void helper(const std::string& name, const std::string& definition);
  /// Where `clp_item.locals` has this variable.
  std::size_t local_slot(const clang::VarDecl& variable);
  std::size_t local_slots() const { return local_slots_.size(); }

  /// The code of a bad access at this place, without its object.
  std::uint32_t site(clang::SourceLocation location, bool write);
  /// Objects share an id only if they are declared alike. A parameter, whose size is not known yet, gives 0.
  Object object(clang::SourceLocation location, const std::string& name, std::uint64_t size,
                std::uint64_t element_size);
  /// How a variable must start, so that a cast of its address is aligned on every device or on none.
  std::uint64_t object_alignment(clang::QualType type, clang::LangAS space) const;
  bool is_cast(clang::LangAS space) const { return cast_alignments_.contains(space); }
  /// Whether the parameter can only ever point to the start of a bound range.
  bool is_binding(const clang::VarDecl* variable) const { return bindings_.contains(variable); }

  std::string text() const;

 private:
  void survey(const clang::FunctionDecl& function);

  wire::CompiledProgram& program_;
  std::map<const clang::FunctionDecl*, WrittenFunction> functions_;
  std::map<const void*, std::string> constants_;
  std::set<std::string> helpers_;
  std::map<const clang::VarDecl*, std::size_t> local_slots_;
  std::map<std::pair<std::string, unsigned>, std::uint32_t> sites_;
  std::map<std::tuple<std::string, std::uint64_t, std::uint64_t>, std::uint32_t> objects_;
  std::map<clang::LangAS, std::uint64_t> cast_alignments_;
  std::set<const clang::VarDecl*> bindings_;
  std::string heads_;
  std::string bodies_;
  int names_ = 0;
};

}  // namespace clpool
