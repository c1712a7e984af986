#pragma once

#include <clang/AST/ASTContext.h>
#include <clang/AST/Expr.h>

#include <functional>
#include <span>

#include "worker/compiler/analysis/check_numbers.hpp"
#include "worker/compiler/analysis/survey.hpp"
#include "worker/compiler/analysis/trace.hpp"

namespace clpool::analysis {

/// What is known of a value. Of a float, an array or a union, nothing is.
struct Value {
  Term term{};               ///< An integer, or a pointer's offset in bytes.
  Objects objects;           ///< What a pointer may point into; never empty for one.
  std::vector<Value> parts;  ///< A struct's fields, or an integer vector's lanes.

  /// A scalar stands for each of its lanes.
  const Value& lane(std::size_t index) const {
    if (parts.empty()) return *this;
    if (index >= parts.size()) throw GaveUp{};
    return parts[index];
  }
};

/// The items that are at one point of a function, and their variables.
struct State {
  Scope scope = Scope::unreachable;
  std::map<const clang::VarDecl*, Value> variables;
};

/// Runs a kernel once on symbols, for all items at a time, and records its accesses. Calls are followed into their
/// functions. Both sides of a branch run, and a loop's body runs for a symbolic iteration.
class Interpreter {
 public:
  Interpreter(clang::ASTContext& context, Terms& terms, Trace& trace, CheckNumbers& checks)
      : context_(context), terms_(terms), trace_(trace), checks_(checks) {}

  /// Throws GaveUp.
  void run_kernel(const clang::FunctionDecl& kernel);

 private:
  using Action = wire::Footprint::Action;

  /// What an lvalue names: memory at `pointer`, or a part of a followed variable or of a temporary.
  struct Place {
    clang::QualType type;  ///< With `lanes`, of the whole vector.
    std::optional<Value> pointer;
    std::uint64_t alignment = 1;
    const clang::VarDecl* variable = nullptr;
    Value temporary;
    std::vector<unsigned> fields;
    std::vector<unsigned> lanes;         ///< A lane past the vector's last stands for an unknown one.
    const clang::Expr* check = nullptr;  ///< What the check of an access to it goes by.
  };
  struct Return {
    Scope scope;
    Value value;
  };
  struct Frame {
    const FunctionSurvey* survey = nullptr;
    clang::QualType result_type;
    std::vector<Return> returns;
    std::vector<State> breaks;
    std::vector<State> continues;
  };
  /// One level of recursion.
  class Nesting {
   public:
    explicit Nesting(Interpreter& interpreter);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --depth_; }

   private:
    unsigned& depth_;
  };
  class Loop;

  // values.cpp
  std::optional<IntegerType> integer_type(clang::QualType type) const;
  std::uint64_t size_of(clang::QualType type) const;
  std::uint64_t alignment_of(clang::QualType type) const;
  std::uint64_t offset_of(const clang::FieldDecl& field) const;
  Term bytes(std::uint64_t count) { return terms_.constant(static_cast<std::int64_t>(count)); }
  /// A value whose integers come from `integer`, which is told where each lies.
  Value shaped(clang::QualType type, std::uint64_t position,
               const std::function<Term(IntegerType, std::uint64_t)>& integer);
  Value unknown(clang::QualType type);
  Value uninitialised(clang::QualType type);
  /// The same shape and objects, with every number unknown.
  Value forgotten(const Value& value, clang::QualType type);
  Value chosen(Term condition, const Value& if_true, const Value& if_false);
  /// For an integer or integer vector type, the value with those lanes; otherwise an unknown one.
  Value lanewise(clang::QualType type, const std::function<Term(unsigned, IntegerType)>& lane);
  Value converted(const Value& value, clang::QualType from, clang::QualType to);
  Term truth(const Value& value);
  void escape(const Value& value);
  State copy_of(const State& state);
  /// Adds the items of `other`, which are different ones, to the current state.
  void merge(State other);

  // places.cpp
  /// `check` is that of the lvalue that this one is around, if there is one.
  Place place(const clang::Expr* expression, const clang::Expr* check = nullptr);
  Place whole_place(const clang::Expr* expression, const clang::Expr* check);
  Place pointee(const Value& pointer, clang::QualType type) const;
  Place variable_place(const clang::VarDecl& variable);
  Place member_place(const clang::MemberExpr& member, const clang::Expr* check);
  Place lanes_place(const clang::ExtVectorElementExpr& swizzle, const clang::Expr* check);
  Place element_place(const clang::ArraySubscriptExpr& subscript, const clang::Expr* check);
  Value address_of(const Place& place);
  Value advanced(Value pointer, Term count, std::uint64_t element_size);
  Value* part_at(Place& place);
  Value load(Place place);
  void store(Place place, const Value& value);
  void store_to_memory(const Place& place);
  void record(Action action, const Value& pointer, clang::QualType type, std::uint64_t size, std::uint64_t alignment,
              const clang::Expr* check = nullptr, Accumulation accumulation = {});
  void check_index(Term index, std::uint64_t count, const clang::Expr* check);
  Origin origin_of(const clang::Expr* check);

  // expressions.cpp
  Value evaluate(const clang::Expr* expression);
  Value literal(const clang::Expr& expression);
  Value cast(const clang::CastExpr& cast);
  Value unary(const clang::UnaryOperator& operation);
  Value binary(const clang::BinaryOperator& operation);
  void check_overflow(const clang::Expr& operation, clang::BinaryOperatorKind kind, const Value& a, const Value& b);
  Value compound_assignment(const clang::CompoundAssignOperator& assignment);
  Value operand(const clang::Expr* expression, const clang::BinaryOperator& operation);
  Value arithmetic(clang::BinaryOperatorKind kind, const Value& a, const Value& b, clang::QualType type);
  Term integer_operation(clang::BinaryOperatorKind kind, Term a, Term b, IntegerType type);
  Term comparison(clang::BinaryOperatorKind kind, Term a, Term b);
  Value branch(Term condition, const std::function<Value()>& if_true, const std::function<Value()>& if_false);
  Value initialiser_list(const clang::InitListExpr& list);
  Value not_followed(const clang::Expr& expression);

  // statements.cpp
  void execute(const clang::Stmt* statement);
  Value execute_block(const clang::CompoundStmt& block);
  void execute_switch(const clang::SwitchStmt& choice);
  void declare(const clang::VarDecl& variable, const Value& value);
  void leave_to(std::vector<State>& destination);
  void merge_all(std::vector<State> states);
  Value call(const clang::FunctionDecl& function, std::span<const Value> arguments);

  // loops.cpp
  void execute_loop(const clang::Stmt& loop);

  // builtins.cpp
  Value call(const clang::CallExpr& call);
  std::optional<Value> integer_builtin(std::string_view name, const clang::CallExpr& call, std::span<const Value> in);
  bool vector_transfer(std::string_view name, const clang::CallExpr& call, std::span<const Value> in);
  bool memory_builtin(std::string_view name, const clang::CallExpr& call, std::span<const Value> in);
  void record_elements(Action action, const Value& pointer, clang::QualType type, Term count, Term stride);

  clang::ASTContext& context_;
  Terms& terms_;
  Trace& trace_;
  CheckNumbers& checks_;
  Budget budget_;
  std::map<const clang::FunctionDecl*, FunctionSurvey> surveys_;
  std::set<const clang::Expr*> must_not_overflow_;
  AccumulationFinder accumulations_;
  const clang::FunctionDecl* kernel_ = nullptr;
  std::vector<const clang::CallExpr*> calls_;            ///< From the kernel to the function in hand.
  std::map<const clang::Expr*, Value> shared_operands_;  ///< The `a` of each `a ?: b`.
  State state_;
  Frame frame_;
  unsigned depth_ = 0;
  bool recording_ = true;
};

}  // namespace clpool::analysis
