#include "worker/compiler/rewrite/unit.hpp"

#include <fmt/format.h>

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"

namespace clpool {

using namespace clang;

namespace {

// What fits in `clp_item.fault`.
constexpr int most_sites = (1 << 17) - 1;
constexpr int most_objects = 1 << 12;

}  // namespace

Unit::Unit(const ASTContext& context, const wire::Device& device, const CheckNumbers& checks,
           wire::CompiledProgram& program, bool checked)
    : context(context),
      checked(checked),
      device(device),
      checks(checks),
      item_loops(device.group_form() == wire::Device::ITEM_LOOPS),
      steers(checked && device.kind() == wire::Device::CPU),
      trusts_guards(item_loops || device.kind() != wire::Device::CPU),
      rounds_addresses(device.name().starts_with("llvmpipe")),
      interpreted(device.name().starts_with("Oclgrind")),
      types(context, device, checked),
      program_(program) {
  if (checked) program_.add_objects("a null pointer");
  std::size_t index = 0;
  for (const FunctionDecl* kernel : kernels_of(context)) {
    bindings_.insert(kernel->param_begin(), kernel->param_end());
    for (const FunctionDecl* function : reachable_from(*kernel)) callers_[function].push_back(index);
    ++index;
  }
  for (const auto& [function, kernels] : callers_) survey(*function);
}

void Unit::survey(const FunctionDecl& function) {
  const auto raise = [&](QualType pointer, std::uint64_t alignment) {
    auto& most = cast_alignments_[address_space(context, pointer->getPointeeType())];
    most = std::max(most, alignment);
  };
  std::set<const Stmt*> only_read;
  for (const Stmt* node : nodes_of(function.getBody())) {
    if (const auto* cast = dyn_cast<CastExpr>(node)) {
      if (cast->getCastKind() == CK_LValueToRValue) only_read.insert(cast->getSubExpr()->IgnoreParens());
      if (cast->getCastKind() == CK_BitCast && cast->getType()->isPointerType())
        raise(cast->getType(), types.alignment(cast->getType()->getPointeeType()));
    } else if (const auto* reference = dyn_cast<DeclRefExpr>(node); reference && !only_read.contains(node)) {
      bindings_.erase(dyn_cast<VarDecl>(reference->getDecl()));
      if (const auto* callee = dyn_cast<FunctionDecl>(reference->getDecl()); callee && callee->hasBody(callee))
        for (const VarDecl* parameter : callee->parameters()) bindings_.erase(parameter);
    } else if (const auto* member = dyn_cast<MemberExpr>(node)) {
      const auto* field = dyn_cast<FieldDecl>(member->getMemberDecl());
      has_private_fields_ |= field && types.holds_pointer(context.getRecordType(field->getParent()));
    } else if (is_aligned_vector_transfer(builtin_called(*node))) {
      for (const Expr* argument : clang::cast<CallExpr>(node)->arguments())
        if (argument->getType()->isPointerType()) raise(argument->getType(), 32);
    }
  }
}

bool Unit::is_resumable(const FunctionDecl& definition) {
  if (!item_loops) return false;
  const auto [entry, is_new] = resumable_.try_emplace(&definition);
  if (!is_new) return entry->second;
  return entry->second = llvm::any_of(reachable_from(definition), [](const FunctionDecl* reached) {
           return llvm::any_of(nodes_of(reached->getBody()),
                               [](const Stmt* node) { return is_barrier(builtin_called(*node)); });
         });
}

const WrittenFunction& Unit::function(const FunctionDecl& definition) {
  const auto [entry, is_new] = functions_.try_emplace(&definition);
  WrittenFunction& written = entry->second;
  if (!is_new) return written;
  written.name = fmt::format("{}function{}", types.prefix(), names_++);
  try {
    const auto [head, body] = FunctionWriter(*this, definition, written).write();
    heads_ += head + ";\n";
    bodies_ += fmt::format("#if CLP_BUILDS({})\n{} {}\n#endif\n",
                           fmt::join(callers_.at(&definition), ") || CLP_BUILDS("), head, body);
  } catch (...) {
    functions_.erase(entry);
    throw;
  }
  written.complete = true;
  return written;
}

std::string Unit::constant(const void* key, QualType type, const std::function<std::string()>& initializer) {
  if (const auto found = constants_.find(key); found != constants_.end()) return found->second;
  const std::string name = fmt::format("{}table{}", types.prefix(), names_++);
  heads_ += fmt::format("__constant {} {} __attribute__((aligned({}))) = {};\n", types.stored(type), name,
                        object_alignment(type, LangAS::opencl_constant), initializer());
  return constants_[key] = name;
}

void Unit::helper(const std::string& name, const std::string& definition) {
  if (helpers_.insert(name).second) heads_ += definition;
}

std::size_t Unit::local_slot(const VarDecl& variable) {
  return local_slots_.try_emplace(&variable, local_slots_.size()).first->second;
}

std::uint32_t Unit::site(SourceLocation location, bool write, bool image) {
  const PresumedLoc where = user_location(context, location);
  const auto [entry, is_new] =
      sites_.try_emplace({where.isValid() ? where.getFilename() : "", where.isValid() ? where.getLine() : 0, image},
                         program_.sites_size());
  if (is_new) {
    if (program_.sites_size() == most_sites)
      refuse_at(context, location, fmt::format("a program may access memory on at most {} lines", most_sites));
    wire::CompiledProgram::Site& site = *program_.add_sites();
    site.set_file(std::get<0>(entry->first));
    site.set_line(std::get<1>(entry->first));
    site.set_image(image);
  }
  return (entry->second + 1) << 15 | (write ? 4 : 0);
}

std::string Unit::spared(const Expr* check, std::optional<LangAS> space) const {
  const auto number = checks.find(check);
  if (!number || (space == LangAS::opencl_private && has_private_fields_)) return "CLP_PROVED";
  return fmt::format("CLP_SPARED({}, {})", *number / 64, *number % 64);
}

Object Unit::object(SourceLocation location, const std::string& name, std::uint64_t size, std::uint64_t element_size) {
  const auto [entry, is_new] = objects_.try_emplace({name, size, element_size}, program_.objects_size());
  if (is_new) {
    if (program_.objects_size() >= most_objects)
      refuse_at(context, location,
                fmt::format("a program may point into at most {} different variables", most_objects));
    program_.add_objects(name);
  }
  return {entry->second, size, std::max<std::uint64_t>(element_size, 1)};
}

std::uint64_t Unit::object_alignment(QualType type, LangAS space) const {
  const auto cast = cast_alignments_.find(space);
  return std::max(types.alignment(type), cast == cast_alignments_.end() ? 1 : cast->second);
}

std::string Unit::text() const { return types.declarations() + heads_ + bodies_; }

}  // namespace clpool
