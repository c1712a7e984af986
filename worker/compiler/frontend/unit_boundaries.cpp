#include "worker/compiler/frontend/unit_boundaries.hpp"

#include <clang/AST/ASTConsumer.h>
#include <clang/AST/DeclContextInternals.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Sema/Scope.h>
#include <clang/Sema/Sema.h>
#include <fmt/format.h>

#include <map>

namespace clpool {

using namespace clang;

namespace {

/// The name that a declaration before each unit has.
constexpr std::string_view boundary_name = "__clpool_unit";
constexpr std::string_view standard_option = "-cl-std=CL";

/// Such as "1.2".
std::string standard_of(const CompilerOptions& options) {
  for (const std::string& option : options.clang) {
    if (option.starts_with(standard_option)) return option.substr(standard_option.size());
  }
  return "1.2";
}

std::string macro_directive(std::string option) {
  if (option.starts_with("-U")) return fmt::format("#undef {}\n\n", option.substr(2));
  if (!option.starts_with("-D")) return "";
  if (option.find('=') == std::string::npos) option += "=1";
  option[option.find('=')] = ' ';
  // The empty line ends a value that has a backslash last.
  return fmt::format("#define {}\n\n", option.substr(2));
}

class UnitSeparator : public ASTConsumer {
 public:
  UnitSeparator(CompilerInstance& compiler, std::vector<CompilerOptions> units)
      : compiler_(compiler), units_(std::move(units)) {}

  bool HandleTopLevelDecl(DeclGroupRef group) override {
    const auto* named = group.isSingleDecl() ? dyn_cast<TypedefDecl>(group.getSingleDecl()) : nullptr;
    if (!named || named->getName() != StringRef(boundary_name) ||
        !compiler_.getSourceManager().isWrittenInMainFile(named->getLocation()))
      return true;
    forget_names();
    started_ == 0 ? note_first_state() : restore_first_state(named->getLocation());
    apply(units_.at(started_++));
    return true;
  }

  void HandleTranslationUnit(ASTContext&) override {
    DiagnosticsEngine& diagnostics = compiler_.getDiagnostics();
    if (started_ == units_.size() || diagnostics.hasErrorOccurred()) return;
    diagnostics.Report(diagnostics.getCustomDiagID(DiagnosticsEngine::Error, "a unit ends inside a declaration"));
  }

 private:
  /// Clang's own implicit declarations stay.
  void forget_names() {
    Sema& sema = compiler_.getSema();
    const std::vector<Decl*> visible(sema.TUScope->decls().begin(), sema.TUScope->decls().end());
    for (Decl* declaration : visible) {
      auto* named = dyn_cast<NamedDecl>(declaration);
      if (!named || named->isImplicit() || !named->getDeclName()) continue;
      sema.TUScope->RemoveDecl(named);
      sema.IdResolver.RemoveDecl(named);
    }
    // Clang also compares declarations with the `extern` ones that it has seen inside functions.
    if (StoredDeclsMap* inside_functions = sema.Context.getExternCContextDecl()->getLookupPtr())
      inside_functions->clear();
  }

  void note_first_state() {
    Preprocessor& preprocessor = compiler_.getPreprocessor();
    for (const auto& [name, state] : preprocessor.macros()) first_macros_[name] = preprocessor.getMacroInfo(name);
    first_extensions_ = compiler_.getSema().getOpenCLOptions();
  }

  void restore_first_state(SourceLocation boundary) {
    Preprocessor& preprocessor = compiler_.getPreprocessor();
    std::vector<const IdentifierInfo*> names;
    for (const auto& [name, state] : preprocessor.macros()) names.push_back(name);
    for (const IdentifierInfo* name : names) {
      MacroInfo* first = first_macros_[name];
      if (preprocessor.getMacroInfo(name) == first) continue;
      IdentifierInfo* changed = preprocessor.getIdentifierInfo(name->getName());
      if (first) {
        preprocessor.appendDefMacroDirective(changed, first, boundary);
      } else {
        preprocessor.appendMacroDirective(changed,
                                          new (preprocessor.getPreprocessorAllocator()) UndefMacroDirective(boundary));
      }
    }
    preprocessor.setCounterValue(0);
    compiler_.getSema().getOpenCLOptions() = first_extensions_;
  }

  void apply(const CompilerOptions& options) {
    const auto has = [&](const char* option) { return llvm::is_contained(options.clang, option); };
    compiler_.getLangOpts().SinglePrecisionConstants = has("-cl-single-precision-constant");
    compiler_.getDiagnostics().setIgnoreAllWarnings(has("-w"));
    compiler_.getDiagnostics().setWarningsAsErrors(has("-Werror"));
  }

  CompilerInstance& compiler_;
  const std::vector<CompilerOptions> units_;
  std::size_t started_ = 0;
  std::map<const IdentifierInfo*, MacroInfo*> first_macros_;
  OpenCLOptions first_extensions_;
};

}  // namespace

std::string unit_text(const CompilerOptions& options, const std::string& header, const std::string& main_file) {
  // The parser has read one token past the boundary when it reports it, so an empty declaration follows.
  std::string text = fmt::format("typedef int {};;\n", boundary_name);
  const std::string standard = standard_of(options);
  text += fmt::format(
      "#pragma clang diagnostic push\n#pragma clang diagnostic ignored \"-Weverything\"\n"
      "#pragma pack()\n#pragma OPENCL FP_CONTRACT ON\n"
      "#undef __OPENCL_C_VERSION__\n#define __OPENCL_C_VERSION__ {}{}0\n",
      standard.front(), standard.back());
  for (const std::string& option : options.clang) text += macro_directive(option);
  // The `push` and `pop` around the unit end its own pragmas about warnings.
  return text + fmt::format(
                    "#pragma clang diagnostic pop\n#pragma clang diagnostic push\n"
                    "#include \"{}\"\n#include \"{}\"\n#pragma clang diagnostic pop\n",
                    header, main_file);
}

std::string newest_standard(const std::vector<CompilerOptions>& units) {
  std::string newest;
  for (const CompilerOptions& unit : units) newest = std::max(newest, standard_of(unit));
  return std::string(standard_option) + newest;
}

std::unique_ptr<ASTConsumer> separate_units(CompilerInstance& compiler, std::vector<CompilerOptions> units) {
  return std::make_unique<UnitSeparator>(compiler, std::move(units));
}

}  // namespace clpool
