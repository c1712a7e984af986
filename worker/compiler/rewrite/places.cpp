// Loads and stores. Every access to memory that the source spells with an operator goes through `place`.

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"
#include "worker/launch_abi.hpp"

namespace clpool {

using namespace clang;

namespace {

bool is_in_union(const Expr* expression) {
  for (; expression; expression = enclosing_object(expression)) {
    const auto* member = dyn_cast<MemberExpr>(expression);
    if (member && cast<FieldDecl>(member->getMemberDecl())->getParent()->isUnion()) return true;
  }
  return false;
}

}  // namespace

std::string FunctionWriter::lane_suffix(ArrayRef<unsigned> lanes) {
  return lanes.empty() ? "" : fmt::format(".s{:x}", fmt::join(lanes, ""));
}

std::string FunctionWriter::variable(const VarDecl& declaration) {
  if (const auto found = names_.find(&declaration); found != names_.end()) return found->second;
  const QualType type = declaration.getType();
  const LangAS space = address_space(context_, type);
  const auto refuse_variable = [&](std::string_view why) {
    refuse_at(context_, declaration.getLocation(), fmt::format("\"{}\" {}", declaration.getName().str(), why));
  };
  if (space == LangAS::opencl_private) refuse_variable("is not declared where it can be used");
  if (types_.holds_pointer(type)) refuse_variable("holds a pointer, which only private memory can do safely");
  if (space == LangAS::opencl_local && declaration.isLocalVarDecl() && !declaration.hasExternalStorage())
    return fmt::format("(*({} __local*){}->locals[{}])", types_.declared(type), item(), unit_.local_slot(declaration));
  const VarDecl* definition = nullptr;
  const Expr* start = declaration.getAnyInitializer(definition);
  if (space != LangAS::opencl_constant || !start) refuse_variable("is not a constant that this source defines");
  return unit_.constant(definition, definition->getType(), [&] { return initializer(start, true); });
}

/// The expression as a plain lvalue, if it is a fixed part of a variable.
std::optional<std::string> FunctionWriter::direct(const Expr* expression) {
  if (const VarDecl* named = variable_named(expression)) return variable(*named);
  const Expr* whole = enclosing_object(expression);
  if (!whole || types_.size(expression->getType()) == 0) return {};
  std::string step;
  if (const auto* member = dyn_cast<MemberExpr>(expression)) {
    step = types_.member(*clang::cast<FieldDecl>(member->getMemberDecl()));
  } else {
    const ConstantArrayType* array = context_.getAsConstantArrayType(whole->getType());
    Expr::EvalResult index;
    if (!array || !clang::cast<ArraySubscriptExpr>(expression)->getIdx()->EvaluateAsInt(index, context_) ||
        index.Val.getInt().isNegative() || index.Val.getInt().uge(array->getSize().getZExtValue()))
      return {};
    step = fmt::format(".e[{}]", index.Val.getInt().getZExtValue());
  }
  const auto start = direct(whole);
  return start ? std::optional(*start + step) : std::nullopt;
}

FunctionWriter::Place FunctionWriter::place(const Expr* expression, bool write, Steps& steps) {
  expression = expression->IgnoreParens();
  const QualType type = expression->getType();
  if (const auto* part = dyn_cast<ExtVectorElementExpr>(expression)) {
    Place whole = part->isArrow() ? pointee_place(part->getBase(), write, steps) : place(part->getBase(), write, steps);
    SmallVector<unsigned> lanes;
    part->getEncodedElementAccess(lanes);
    if (!whole.lanes.empty()) {
      if (*std::max_element(lanes.begin(), lanes.end()) >= whole.lanes.size())
        refuse(*part, "a 3-vector has no fourth lane");
      for (unsigned& lane : lanes) lane = whole.lanes[lane];
    }
    whole.lanes.assign(lanes.begin(), lanes.end());
    whole.type = type;
    return whole;
  }
  if (auto lvalue = direct(expression))
    return {.type = type,
            .space = address_space(context_, type),
            .lvalue = *lvalue,
            .padded = is_padded(variable_named(expression))};
  if (auto indexed = indexed_place(*expression, write, steps)) return *indexed;
  const auto* element = dyn_cast<ArraySubscriptExpr>(expression);
  const bool punned = is_in_union(expression) || (element && element->getBase()->getType()->isVectorType());
  return pointed_place(*expression, address(expression), type, known_alignment(expression), punned, write, steps);
}

/// The commonest access, an index into a whole buffer or array, takes one comparison.
std::optional<FunctionWriter::Place> FunctionWriter::indexed_place(const Expr& expression, bool write, Steps& steps) {
  const auto* element = dyn_cast<ArraySubscriptExpr>(&expression);
  const VarDecl* named = element && unit_.checked ? variable_named(element->getBase()) : nullptr;
  const QualType type = expression.getType();
  if (!named || !(named->getType()->isArrayType() || (unit_.is_binding(named) && named->getType()->isPointerType())) ||
      types_.holds_pointer(type) || known_alignment(element) != types_.alignment(type) || types_.size(type) == 0)
    return {};
  const LangAS space = pointee_space(element->getBase()->getType());
  const Expr* array = enclosing_object(element);
  const std::string start = keep(types_.pointer(space), array ? address(array) : variable(*named), steps);
  const std::string at = keep("ulong", index(*element), steps);
  const bool punned = space == LangAS::opencl_private && unit_.is_cast(space);
  const QualType index_type = element->getIdx()->getType();
  const char* kind = context_.getTypeSize(index_type) > 32            ? "LONG"
                     : index_type->isSignedIntegerOrEnumerationType() ? "INT"
                                                                      : "UINT";
  const std::string stored = types_.accessed(type, types_.alignment(type), punned);
  const std::string bounds = fmt::format("{}, CLP_AT_{}_INDEX, {}, {}", start, kind, at, types_.size(type));
  const std::string elements = fmt::format("__{} {}", space_name(space), stored);
  std::string address = fmt::format("(({}*){}.base + {})", elements, start, at);
  const std::string spared = unit_.spared(&expression, space);
  const auto check = [&](const std::string& noted) {
    return fmt::format("CLP_HAS({}, {}, {})", spared, bounds, noted);
  };
  if (fit_ && !array && variable_named(element->getIdx()) == fit_->counter) {
    fit_->lengths.insert(fmt::format("{}.size / {}", variable(*named), types_.size(type)));
    return Place{type, space, "(*" + address + ")"};
  }
  address = steer(address, elements, space, types_.size(type), check(no_site));
  Place indexed{type, space, "(*" + address + ")", check(site(expression, write))};
  if (gathering_ && !unit_.steers && !write && space == LangAS::opencl_global &&
      types_.size(type) <= sizeof(FaultRecord)) {
    // Under CLP_GATHERS the load always happens, and the check chooses its result. Otherwise the check guards the load.
    const std::string loaded = fmt::format("(CLP_GATHERS || {} ? CLP_STEERED({}, {}, {}) : {})", indexed.inside, spared,
                                           stored, bounds, types_.to_stored(type, types_.zero(type)));
    indexed.lvalue = keep(types_.stored(type), loaded, steps);
    indexed.inside = fmt::format("(!CLP_GATHERS || {})", indexed.inside);
  }
  return indexed;
}

FunctionWriter::Place FunctionWriter::pointed_place(const Expr& at, const std::string& pointer, QualType type,
                                                    std::uint64_t alignment, bool punned, bool write, Steps& steps,
                                                    bool atomic) {
  const LangAS space = address_space(context_, type);
  const bool of_pointer = types_.holds_pointer(type);
  if (of_pointer && space != LangAS::opencl_private)
    refuse(at, fmt::format("a pointer in {} memory has no bounds; store an index instead", space_name(space)));
  const std::string kept = keep(types_.pointer(space), pointer, steps);
  const std::uint64_t width = types_.size(type);
  if (width == 0) return {type, LangAS::opencl_private, keep(types_.value(type), types_.zero(type), steps)};
  punned = punned || (space == LangAS::opencl_private && unit_.is_cast(space));
  // Only a cast can misalign a pointer. A GPU's form for that is volatile, and Mesa crashes on a volatile struct.
  const bool may_be_misaligned = unit_.checked && unit_.is_cast(space) && alignment > 1 && !of_pointer && !atomic &&
                                 (unit_.steers || !type->isAggregateType()) &&
                                 (!unit_.rounds_addresses || space == LangAS::opencl_global);
  const std::string spared = unit_.spared(of_pointer ? nullptr : &at, space);
  const auto check = [&](const std::string& noted) {
    const std::string text = inside(kept, spared, width, may_be_misaligned ? 1 : alignment, noted);
    return of_pointer ? fmt::format("({} & ({}.at % {} == 0))", text, kept, width) : text;
  };
  const auto lvalue = [&](std::uint64_t assumed, const char* qualifier) {
    const std::string accessed =
        fmt::format("{}{} __{}", types_.accessed(type, assumed, punned), qualifier, space_name(space));
    return "(*" + steer(raw(kept), accessed, space, width, check(no_site)) + ")";
  };
  // Assuming no alignment costs a CPU nothing, but a GPU then moves single bytes.
  Place pointed{type, space, lvalue(may_be_misaligned && unit_.steers ? 1 : alignment, ""), check(site(at, write))};
  if (may_be_misaligned && !unit_.steers) {
    pointed.aligned = fmt::format("CLP_ALIGNED({}, {}, {})", spared, kept, alignment);
    // Without the volatile, the optimiser would merge the two into the slow one.
    pointed.misaligned = lvalue(1, " volatile");
  }
  return pointed;
}

FunctionWriter::Place FunctionWriter::atomic_place(const Expr* pointer, Steps& steps) {
  const QualType type = pointer->getType()->getPointeeType();
  return pointed_place(*pointer, value(pointer), type, types_.alignment(type), false, true, steps, true);
}

FunctionWriter::Place FunctionWriter::pointee_place(const Expr* pointer, bool write, Steps& steps) {
  const QualType type = pointer->getType()->getPointeeType();
  return pointed_place(*pointer, value(pointer), type, types_.alignment(type), false, write, steps);
}

/// Less than natural inside a packed struct, or through a typedef that says so.
std::uint64_t FunctionWriter::known_alignment(const Expr* expression) {
  const auto of_type = [&](QualType type) -> std::uint64_t {
    if (type->isIncompleteType()) return types_.alignment(type);
    return std::min<std::uint64_t>(types_.alignment(type), context_.getTypeAlignInChars(type).getQuantity());
  };
  std::uint64_t alignment = of_type(expression->getType());
  if (const Expr* whole = enclosing_object(expression)) alignment = std::min(alignment, known_alignment(whole));
  if (const auto* member = dyn_cast<MemberExpr>(expression)) {
    if (member->isArrow()) alignment = std::min(alignment, of_type(member->getBase()->getType()->getPointeeType()));
    alignment = llvm::MinAlign(alignment, context_.getFieldOffset(member->getMemberDecl()) / 8);
  }
  return alignment;
}

std::string FunctionWriter::read(const Expr* expression) {
  // A named string is a pointer in constant memory, but one whose target is known.
  const VarDecl* named = variable_named(expression);
  if (named && named->getType()->isPointerType() && named->getType().getAddressSpace() == LangAS::opencl_constant &&
      named->hasInit() && isa<StringLiteral>(named->getInit()->IgnoreParenCasts()))
    return value(named->getInit());
  Steps steps;
  const Place from = place(expression, false, steps);
  return steps.then(load(from));
}

std::string FunctionWriter::load(const Place& from) {
  std::string text = from.lvalue;
  if (!from.aligned.empty()) text = fmt::format("({} ? {} : {})", from.aligned, text, from.misaligned);
  text += lane_suffix(from.lanes);
  if (from.lanes.empty() && from.padded) text = TypeTable::from_stored(from.type, text);
  if (from.space != LangAS::opencl_private) text = types_.canonical(from.type, text);
  return guarded(from.inside, text, from.type);
}

std::string FunctionWriter::store(const Place& to, const std::string& text) {
  std::string stored = to.space == LangAS::opencl_private ? text : types_.canonical(to.type, text);
  if (to.lanes.empty() && to.padded) stored = types_.to_stored(to.type, stored);
  const auto assign = [&](const std::string& lvalue) {
    return fmt::format("(void)({}{} = {})", lvalue, lane_suffix(to.lanes), stored);
  };
  return guarded(to.inside,
                 to.aligned.empty()
                     ? assign(to.lvalue)
                     : fmt::format("({} ? {} : {})", to.aligned, assign(to.lvalue), assign(to.misaligned)),
                 context_.VoidTy);
}

// On a CPU no branch stands between a check and its access, as a driver that merges items can lose one. An access that
// fails its check still happens, but to spare memory.
std::string FunctionWriter::steer(const std::string& address, const std::string& type, LangAS space,
                                  std::uint64_t width, const std::string& check) {
  if (!unit_.steers) return fmt::format("(({}*){})", type, address);
  std::uint64_t& spare = written_.spare_bytes[space];
  spare = std::max<std::uint64_t>({spare, width, 1});
  return fmt::format("(({0}*)clp_{1}_steer({2}, (__{1} char*){3}, {4}->spare_{1}))", type, space_name(space), check,
                     address, item());
}

std::string FunctionWriter::guarded(const std::string& check, const std::string& text, QualType type) {
  if (check.empty()) return text;
  if (unit_.steers && type->isVoidType()) return fmt::format("({}, (void){})", text, check);
  Steps steps;
  const std::string result = unit_.steers ? keep(types_.value(type), text, steps) : text;
  const std::string choice = steps.then(fmt::format("({} ? {} : {})", check, result, types_.zero(type)));
  return context_.isPromotableIntegerType(type) ? fmt::format("(({}){})", types_.value(type), choice) : choice;
}

}  // namespace clpool
