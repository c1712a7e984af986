#pragma once

#include <set>

#include "proto/kernel.pb.h"
#include "worker/compiler/analysis/accumulation.hpp"
#include "worker/compiler/analysis/survey.hpp"
#include "worker/compiler/analysis/terms.hpp"

namespace clpool::analysis {

/// A set of guards, as a node in the tree that they form.
enum class Scope : std::uint32_t { unreachable, kernel };

/// Something that a pointer may point into. The rewriter aligns its start for every cast in the program.
struct Object {
  enum class Kind {
    parameter,
    array,    ///< Any memory that the kernel declares.
    escaped,  ///< Whatever has had its address stored in memory, or turned into a number.
  };
  Kind kind = Kind::array;
  std::uint64_t id = 0;  ///< A parameter's index, or an array's size. The null pointer points to an empty array.

  auto operator<=>(const Object&) const = default;
};

using Objects = std::set<Object>;

struct Access {
  wire::Footprint::Action action;
  Term offset;
  std::uint64_t size;
  std::uint64_t alignment;
  Accumulation accumulation{};

  auto operator<=>(const Access&) const = default;
};

/// Where in the source some accesses are, and the checks that they need unless they are proved.
struct Origin {
  std::uint32_t line = 0;
  std::set<std::uint32_t> checks;

  void add(const Origin& other) {
    if (line == 0) line = other.line;
    checks.insert(other.checks.begin(), other.checks.end());
  }
};

/// The accesses of one kernel, under their guards.
class Trace {
 public:
  explicit Trace(Terms& terms);

  Scope guarded(Scope outer, Term condition);
  struct Junction {
    Scope scope;      ///< Of the items that come either way.
    Term came_first;  ///< There, true for those from the first.
  };
  /// The two are reachable, and have no item in common.
  Junction join(Scope first, Scope second, Budget& budget);

  /// `space` is that of the pointer.
  void record(Scope scope, const Objects& objects, wire::Parameter::Space space, Access access, const Origin& origin);
  /// Says that every access of this check is recorded.
  void account_for(const Origin& origin) { checks_.insert(origin.checks.begin(), origin.checks.end()); }
  void escape(const Objects& objects) { escaped_.insert(objects.begin(), objects.end()); }

  /// Sets the parameters' access and accumulation, and the footprint. `const_holds` says that no cast can remove a
  /// const.
  void finish(wire::Kernel& kernel, bool const_holds);

 private:
  using Touch = std::pair<Object, Access>;
  struct Guard {
    Scope outer{};
    Term condition{};
    std::uint32_t depth = 0;
    std::map<Touch, Origin> touches;
    std::vector<Scope> inner;
    bool needed = false;  ///< It, or a scope within it, has an access.
  };
  struct EscapedAccess {
    Scope scope;
    wire::Parameter::Space space;
    wire::Footprint::Action action;
    Accumulation accumulation;
  };

  Guard& guard(Scope scope) { return guards_[static_cast<std::size_t>(scope)]; }
  void touch(Scope scope, const Object& object, Access access, const Origin& origin = {});
  void resolve_escapes(const wire::Kernel& kernel, bool const_holds);
  void note_accumulations(wire::Kernel& kernel) const;
  void hoist_shared_writes(Scope scope);
  void emit(wire::Footprint& footprint);

  Terms& terms_;
  std::vector<Guard> guards_;
  std::map<std::pair<Scope, Term>, Scope> index_;
  std::set<std::uint32_t> checks_;
  Objects escaped_;
  std::vector<EscapedAccess> escaped_accesses_;
};

}  // namespace clpool::analysis
