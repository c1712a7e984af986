#pragma once

#include <clang/AST/Expr.h>

#include <map>
#include <set>
#include <string>
#include <vector>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"
#include "worker/compiler/analysis/check_numbers.hpp"
#include "worker/compiler/rewrite/types.hpp"

namespace clpool {

/// Something that a checked pointer can point into, as a fault record describes it.
struct Object {
  std::uint32_t id;
  std::uint64_t size;
  std::uint64_t element_size;

  auto operator<=>(const Object&) const = default;
};

/// A private variable that outlives a barrier or its function. The entry declares it, in item loops for each item.
struct SavedVariable {
  std::size_t slot;  ///< Where `clp_item.saved` has that array.
  std::uint64_t stride;
  std::uint64_t alignment;
  std::string type;
};

struct WrittenFunction {
  std::string name;
  bool complete = false;
  bool uses_item = false;
  std::uint64_t barriers = 0;     ///< Where it can be resumed, with its calls expanded.
  std::uint64_t stack_bytes = 0;  ///< Of the arrays and structs that are not saved, with its calls expanded.
  std::vector<SavedVariable> saved;
  std::map<clang::LangAS, std::uint64_t> spare_bytes;  ///< Its widest steered access.
  std::set<Object> objects;                            ///< The variables and literals that it points to.
};

/// What the checked, or the unchecked, functions of one rewritten source share. Each part is written on first use, so
/// code that no kernel reaches is neither judged nor sent to the driver.
class Unit {
 public:
  Unit(const clang::ASTContext& context, const wire::Device& device, const CheckNumbers& checks,
       wire::CompiledProgram& program, bool checked);

  const clang::ASTContext& context;
  const bool checked;
  const wire::Device& device;
  const CheckNumbers& checks;
  const bool item_loops;        ///< Barriers become loops over items; see barriers.cpp.
  const bool steers;            ///< An access that fails its check goes to spare memory, rather than being skipped.
  const bool trusts_guards;     ///< The driver has no barrier at which it could take an item past its own guard.
  const bool rounds_addresses;  ///< Outside buffers, llvmpipe rounds one down to a multiple of the access's width.
  const bool interpreted;       ///< The device is Oclgrind.
  TypeTable types;

  /// Whether the function returns at each barrier, to be called again.
  bool is_resumable(const clang::FunctionDecl& definition);
  /// Throws if the function, or one that it calls, is refused.
  const WrittenFunction& function(const clang::FunctionDecl& definition);
  /// Declares a table in constant memory, once for each `key`.
  std::string constant(const void* key, clang::QualType type, const std::function<std::string()>& initializer);
  /// Defines a function, unless it has been.
  void helper(const std::string& name, const std::string& definition);
  /// Where `clp_item.locals` has this variable.
  std::size_t local_slot(const clang::VarDecl& variable);
  std::size_t local_slots() const { return local_slots_.size(); }
  void require_spare_bytes(std::uint64_t bytes) { program_.set_spare_bytes(std::max(program_.spare_bytes(), bytes)); }
  std::size_t add_saved_slot() { return saved_slots_++; }
  std::size_t saved_slots() const { return saved_slots_; }

  /// The code of a bad access at this place, without its object.
  std::uint32_t site(clang::SourceLocation location, bool write, bool image = false);
  /// A constant of the rewritten source: whether the variant leaves out this check, of memory in `space` if of any.
  std::string spared(const clang::Expr* check, std::optional<clang::LangAS> space = {}) const;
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
  std::map<const clang::FunctionDecl*, bool> resumable_;
  std::map<const void*, std::string> constants_;
  std::set<std::string> helpers_;
  std::map<const clang::VarDecl*, std::size_t> local_slots_;
  std::map<std::tuple<std::string, unsigned, bool>, std::uint32_t> sites_;
  std::map<std::tuple<std::string, std::uint64_t, std::uint64_t>, std::uint32_t> objects_;
  std::map<clang::LangAS, std::uint64_t> cast_alignments_;
  std::set<const clang::VarDecl*> bindings_;
  std::map<const clang::FunctionDecl*, std::vector<std::size_t>> callers_;  ///< The kernels that reach each function.
  bool has_private_fields_ =
      false;  ///< Members of a struct with a pointer have bounds that the analysis does not know.
  std::string heads_;
  std::string bodies_;
  std::size_t saved_slots_ = 0;
  int names_ = 0;
};

}  // namespace clpool
