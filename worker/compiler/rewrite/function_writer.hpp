#pragma once

#include <clang/AST/Expr.h>
#include <clang/AST/Stmt.h>
#include <fmt/format.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "worker/compiler/rewrite/lifetimes.hpp"
#include "worker/compiler/rewrite/unit.hpp"

namespace clpool {

/// Writes one function anew from its syntax tree. No text is copied from the source, so whatever is not understood here
/// is refused, and nothing that the user spells can mean something else to the driver.
///
/// Every expression comes out as one operand: it needs no further parentheses, has exactly its type, and evaluates each
/// of its parts once. Values that are needed twice go through temporaries, with the comma operator.
class FunctionWriter {
 public:
  struct Text {
    std::string head;
    std::string body;
  };

  FunctionWriter(Unit& unit, const clang::FunctionDecl& function, WrittenFunction& written)
      : unit_(unit), types_(unit.types), context_(unit.context), function_(function), written_(written) {}

  Text write();

 private:
  using Expr = clang::Expr;
  using QualType = clang::QualType;

  /// In place of a site, for a check that notes no fault.
  static constexpr const char* no_site = "0";

  /// Expressions to evaluate in order, each followed by a comma.
  struct Steps {
    std::string text;
    std::string then(const std::string& result) const { return text.empty() ? result : "(" + text + result + ")"; }
  };

  /// Memory that is ready to be read or written, once the steps that made it have run.
  struct Place {
    QualType type;
    clang::LangAS space;
    std::string lvalue;
    std::string inside;           ///< The check; empty if none is needed.
    std::vector<unsigned> lanes;  ///< Of the stored vector, if only some are meant.
    bool padded = true;           ///< Whether a 3-vector here has a fourth lane.
    std::string aligned;          ///< If it may be misaligned, and that needs other code: the test,
    std::string misaligned;       ///< and the lvalue where that fails.
  };

  /// An image or a sampler.
  struct Handle {
    std::string name;   ///< The driver's.
    std::string facts;  ///< A `clp_image`, or a sampler's flags.
  };

  /// An expression that has been written, with its type in the source.
  struct Operand {
    std::string text;
    QualType type;
  };

  /// A loop counter that is kept below the lengths of the buffers that it indexes.
  struct Fit {
    const clang::VarDecl* counter;
    std::set<std::string> lengths;
  };

  // frame.cpp
  std::string initialise(const clang::DeclStmt& node);
  void declare_variables();
  void declare_variable(const clang::VarDecl& variable, bool zeroed);
  std::string clear_variable(const clang::VarDecl& variable);
  std::string declare(QualType type, bool padded);
  std::string declare_saved(QualType type, bool padded, bool exposed);
  void count_private(QualType type);
  std::string temporary(const std::string& type);
  void find_variables_seen_as_memory();
  bool is_padded(const clang::VarDecl* variable) const;
  std::string set_variable(const clang::VarDecl& variable, const std::string& text);
  void find_variables_handed_out();
  /// Evaluates `text` into a new temporary, and names that.
  std::string keep(const std::string& type, const std::string& text, Steps& steps);
  std::string keep(const Expr* expression, Steps& steps);
  std::string item();
  [[noreturn]] void refuse(const clang::Stmt& node, std::string_view why) const;

  // statements.cpp
  /// One statement or several. `pragma` goes before a loop.
  std::string statement(const clang::Stmt* node, const std::string& pragma = "");
  std::string block(const clang::Stmt* node);
  std::string idle_exit(const std::string& jump);
  std::string tested_loop(const clang::Stmt& loop, const Expr* condition, const Expr* step, const clang::Stmt* body);
  std::string return_statement(const Expr* result);
  std::string if_statement(const clang::IfStmt& node);
  std::string case_label(const clang::CaseStmt& node);
  std::string label(const clang::LabelDecl* declaration);

  // assembly.cpp
  std::string assembly(const clang::GCCAsmStmt& node);
  std::string checked_assembly(const clang::GCCAsmStmt& node);

  // barriers.cpp
  bool waits(const clang::Stmt* node) const;
  /// Statements that run `expression` as far as its last barrier. Its `value` is then what remains.
  std::string hoist(const Expr* expression);
  std::string hoist_operands(const Expr& expression, bool barrier_follows);
  /// Statements that evaluate an operand now, for use after a barrier.
  std::string save_value(const Expr* expression);
  std::string hoist_and_save(const Expr* expression);
  std::string hoist_call(const clang::CallExpr& expression, const clang::FunctionDecl& callee);
  std::string hoist_block(const clang::StmtExpr& expression);
  /// Statements that evaluate all of `expression`, and assign it to `result` unless that is empty.
  std::string hoist_into(const std::string& result, const Expr* expression);
  /// Names a temporary that stands for `expression` from now on, or nothing if that is void.
  std::string hoisted_result(const Expr& expression);
  /// Statements that return, and the place to go on from.
  std::string stop(const clang::Stmt& where, bool at_barrier);
  std::string loop_body(const clang::Stmt& loop, const clang::Stmt* body);
  /// Gives the number of the first.
  std::uint64_t add_resume_points(const clang::Stmt& where, std::uint64_t count);
  std::string waiting_loop(const clang::Stmt& loop, const Expr* step, const Expr* condition, const clang::Stmt* body,
                           bool tests_first);

  // for_loops.cpp
  std::string for_statement(const clang::ForStmt& node, const std::string& pragma);
  std::string fitted_loop(const clang::ForStmt& node);

  // expressions.cpp
  std::string value(const Expr* expression);
  std::string unguarded_value(const Expr& expression);
  std::string conditional(const clang::AbstractConditionalOperator& expression);
  /// For `a ?: b`, evaluates `a`, which both the condition and the result then name.
  Steps shared_operand(const clang::AbstractConditionalOperator& expression);
  std::string truth(const Expr* expression);
  std::string cast(const clang::CastExpr& expression);
  std::string pointer_cast(const clang::CastExpr& expression);
  std::string reinterpret(const Expr* operand, QualType type);
  std::string unary(const clang::UnaryOperator& expression);
  std::string binary(const clang::BinaryOperator& expression);
  std::string assignment(const clang::BinaryOperator& expression);
  std::string increment(const clang::UnaryOperator& expression);
  std::string swizzle(const clang::ExtVectorElementExpr& expression);
  std::string statement_expression(const clang::StmtExpr& expression);
  const Expr* yielded_by(const clang::StmtExpr& expression);

  // literals.cpp
  std::optional<std::string> folded(const Expr& expression, bool stored = false);
  std::string literal(const clang::APValue& constant, QualType type, bool stored = false);
  std::string list_value(const clang::InitListExpr& list);
  std::string initializer(const Expr* expression, bool constant);
  std::string string_initializer(const clang::StringLiteral& text);

  // arithmetic.cpp
  std::string operation(const clang::BinaryOperator& expression);
  std::string chain(const clang::BinaryOperator& expression);
  std::string arithmetic(clang::BinaryOperatorKind op, QualType type, const std::string& left, const std::string& right,
                         const Expr* source = nullptr);
  std::string division(clang::BinaryOperatorKind op, QualType type, const std::string& left, const std::string& right,
                       const Expr& divisor);
  std::string convert(const std::string& text, QualType from, QualType to);
  std::string saturate(const std::string& text, QualType from, std::string_view to, std::string_view rounding);
  std::string interpretable(clang::BinaryOperatorKind op, QualType type, const std::string& text);
  std::string comparable(const std::string& text, QualType type);
  std::string unsigned_name(QualType type);
  std::string wrapping_name(QualType type, const Expr* operation);
  std::string index(const clang::ArraySubscriptExpr& subscript);

  // pointers.cpp
  std::string address(const Expr* expression);
  std::string expose(const Expr* expression);
  std::string pointer_to(const Expr& expression, const std::string& lvalue, const std::string& name);
  std::string member_address(const clang::MemberExpr& expression);
  std::string element_address(const clang::ArraySubscriptExpr& expression);
  std::string moved(const std::string& pointer, clang::LangAS space, const std::string& index, bool wide,
                    std::uint64_t scale);
  std::string moved(const std::string& pointer, QualType type, const std::string& index, QualType index_type,
                    bool backwards = false);
  std::string pointer_operation(const clang::BinaryOperator& expression);
  std::string numeric_address(const Expr* pointer);
  std::string raw(const std::string& pointer) const;
  std::string inside(const std::string& pointer, const std::string& spared, std::uint64_t width,
                     std::uint64_t alignment, const std::string& site);
  std::string site(const Expr& expression, bool write);
  clang::LangAS pointee_space(QualType pointer) const;

  // places.cpp
  static std::string lane_suffix(llvm::ArrayRef<unsigned> lanes);
  Place place(const Expr* expression, bool write, Steps& steps);
  std::optional<std::string> direct(const Expr* expression);
  std::string variable(const clang::VarDecl& declaration);
  std::optional<Place> indexed_place(const Expr& expression, bool write, Steps& steps);
  Place pointed_place(const Expr& at, const std::string& pointer, QualType type, std::uint64_t alignment, bool punned,
                      bool write, Steps& steps, bool atomic = false);
  Place pointee_place(const Expr* pointer, bool write, Steps& steps);
  std::uint64_t known_alignment(const Expr* expression);
  std::string read(const Expr* expression);
  Place atomic_place(const Expr* pointer, Steps& steps);
  std::string load(const Place& from);
  std::string store(const Place& to, const std::string& text);
  /// The address that an access goes to, as a pointer to `type`.
  std::string steer(const std::string& address, const std::string& type, clang::LangAS space, std::uint64_t width,
                    const std::string& check);
  std::string guarded(const std::string& check, const std::string& text, QualType type);

  // builtins.cpp
  std::string call(const clang::CallExpr& expression);
  /// Each after a comma.
  std::string arguments_of(const clang::CallExpr& expression);
  std::string user_call(const clang::CallExpr& expression, const clang::FunctionDecl& callee);
  const WrittenFunction& written_callee(const clang::CallExpr& expression, const clang::FunctionDecl& callee);
  std::optional<std::string> standard_call(const clang::CallExpr& expression, llvm::StringRef name);
  std::string number_call(const clang::CallExpr& expression, llvm::StringRef name);
  std::string vector_transfer(const clang::CallExpr& expression, llvm::StringRef name);
  std::string atomic(const clang::CallExpr& expression, llvm::StringRef name);
  std::string second_result(const clang::CallExpr& expression, llvm::StringRef name);
  std::string group_copy(const clang::CallExpr& expression);
  std::string foreign_call(const clang::CallExpr& expression, llvm::StringRef name);
  std::vector<std::string> keep_arguments(const clang::CallExpr& expression, unsigned first, unsigned end,
                                          Steps& steps);
  Steps side_effects(const clang::CallExpr& expression, unsigned first);

  // images.cpp
  Handle handle(const Expr* expression);
  std::optional<std::string> image_call(const clang::CallExpr& expression, llvm::StringRef name);

  // clang_builtins.cpp
  std::optional<std::string> clang_builtin(const clang::CallExpr& expression, llvm::StringRef name);
  std::string converted_vector(const clang::ConvertVectorExpr& expression);
  std::string shuffled_vector(const clang::ShuffleVectorExpr& expression);

  // doubles/emulation.cpp
  /// The value, if this is a constant whose doubles need not reach the device.
  std::optional<std::string> double_constant(const Expr& expression);
  /// Whether the node or one of its children is, or points to, an emulated double.
  bool has_emulated_operand(const clang::Stmt& node) const;
  /// A call for each lane. A scalar operand serves them all, and `more` are further arguments.
  std::vector<std::string> lane_calls(std::string_view function, std::vector<Operand> operands, std::string_view more,
                                      Steps& steps);
  /// Those calls as one value of the type named `result`.
  std::string each_lane(std::string_view result, std::string_view function, std::vector<Operand> operands,
                        std::string_view more = "");
  std::string emulated_test(QualType result, std::string_view function, std::vector<Operand> operands);
  std::string emulated_arithmetic(clang::BinaryOperatorKind op, QualType type, const std::string& left,
                                  const std::string& right);
  std::string emulated_operation(const clang::BinaryOperator& expression);
  /// `rounding` is any name that ends in a mode such as `_rtz`, or has none for the default.
  std::string emulated_conversion(const Operand& from, QualType to, llvm::StringRef rounding = "");
  std::string emulated_to_integer(const Operand& from, llvm::StringRef to, llvm::StringRef rounding);
  /// Floats that halves hold exactly.
  std::string emulated_to_half(const Operand& from, llvm::StringRef rounding);
  std::string emulated_call(const clang::CallExpr& expression, llvm::StringRef name);
  std::string emulated_geometry(llvm::StringRef name, std::vector<Operand> operands);
  /// The first result of a function that has two. It assigns the other to `second`.
  std::string emulated_pair(const clang::CallExpr& expression, llvm::StringRef name,
                            const std::vector<std::string>& arguments, const Operand& second);
  [[noreturn]] void refuse_emulated(const clang::Stmt& node, std::string_view what) const;

  // printf.cpp
  std::string print(const clang::CallExpr& expression);
  std::string printed_argument(const Expr* argument, char conversion, std::string& modifiers);

  Unit& unit_;
  TypeTable& types_;
  const clang::ASTContext& context_;
  const clang::FunctionDecl& function_;
  WrittenFunction& written_;

  std::map<const clang::Decl*, std::string> names_;
  std::map<const Expr*, std::string> hoisted_;  ///< What has been evaluated already, and where its value is.
  std::set<const Expr*> proved_not_to_overflow_;
  std::set<const clang::VarDecl*> seen_as_memory_;
  std::string declarations_;
  int next_name_ = 0;
  std::uint64_t private_bytes_ = 0;
  /// If a private pointer can outlive the function: those of its variables that one may point to.
  std::optional<std::set<const clang::VarDecl*>> handed_out_;
  bool contracts_ = true;
  bool gathering_ = false;
  Fit* fit_ = nullptr;

  // Of a resumable function.
  std::optional<Lifetimes> lifetimes_;
  std::string resumption_;  ///< The jumps to where it goes on.
  std::string start_;       ///< What sets its saved variables, at its start alone.
};

}  // namespace clpool
