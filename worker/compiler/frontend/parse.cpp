#include "worker/compiler/frontend/parse.hpp"

#include <clang/AST/ASTConsumer.h>
#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendActions.h>
#include <clang/Frontend/TextDiagnosticPrinter.h>
#include <clang/Lex/HeaderSearch.h>
#include <clang/Lex/Preprocessor.h>
#include <llvm/Support/VirtualFileSystem.h>

#include <algorithm>
#include <clpool/extensions.hpp>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "common/kernel/source.hpp"
#include "worker/compiler/doubles/narrowing.hpp"
#include "worker/compiler/frontend/link.hpp"
#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/frontend/unit_boundaries.hpp"
#include "worker/compiler/texts.hpp"

namespace clpool {
namespace {

constexpr const char* device_header_path = "/clpool/device.h";
constexpr const char* linked_units_path = "/clpool/linked.cl";
constexpr const char* bundle_folder = "/clpool/files/";

using SourceUnits = std::vector<const wire::Source*>;

std::string bundle_path(std::size_t unit, std::size_t file) {
  return fmt::format("{}{}/{}", bundle_folder, unit, file);
}

/// Makes each #include mean what the bundle says that it means in the file being read.
class IncludeLinker : public clang::PPCallbacks {
 public:
  IncludeLinker(SourceUnits units, clang::Preprocessor& preprocessor)
      : units_(std::move(units)), preprocessor_(preprocessor) {}

  void LexedFileChanged(clang::FileID id, LexedFileChangeReason, clang::SrcMgr::CharacteristicKind, clang::FileID,
                        clang::SourceLocation) override {
    set_aliases(false);
    current_ = nullptr;
    llvm::StringRef path = preprocessor_.getSourceManager().getBufferOrFake(id).getBufferIdentifier();
    if (int index = 0; path.consume_front(bundle_folder) && !path.consumeInteger(10, unit_) &&
                       path.consume_front("/") && !path.getAsInteger(10, index))
      current_ = &units_.at(unit_)->files(index);
    set_aliases(true);
  }

 private:
  void set_aliases(bool on) {
    if (!current_) return;
    for (const auto& include : current_->includes()) {
      const std::string target = on ? bundle_path(unit_, include.file()) : "";
      preprocessor_.getHeaderSearchInfo().AddIncludeAlias('"' + include.spelling() + '"', target);
      preprocessor_.getHeaderSearchInfo().AddIncludeAlias('<' + include.spelling() + '>', target);
    }
  }

  const SourceUnits units_;
  clang::Preprocessor& preprocessor_;
  std::size_t unit_ = 0;
  const wire::Source::File* current_ = nullptr;
};

std::string device_header(const wire::Device& device) {
  std::string text = "#pragma clang system_header\n#undef __SPIR__\n#undef __SPIR64__\n#undef __SPIR32__\n";
  text += "#undef __NVPTX__\n#undef __PTX__\n";
  text += compiler_text("opencl-c-base.h");
  text += "#undef __IMAGE_SUPPORT__\n#define __OPENCL_VERSION__ 300\n";
  text += "#undef __opencl_c_read_write_images\n";
  text += device.has_images() ? "#define __IMAGE_SUPPORT__ 1\n" : "#undef __opencl_c_images\n";
  if (device.vendor().starts_with("NVIDIA")) text += "#define __NV_CL_C_VERSION 120\n";
  for (const auto& extension : device.extensions())
    if (is_supported_extension(extension)) text += fmt::format("#define {} 1\n", extension);
  // Both types always parse, so that a kernel which uses one is known to need it.
  if (!device.fp64())
    text += "#undef cl_khr_fp64\n#undef __opencl_c_fp64\n#undef HUGE_VAL\n#define HUGE_VAL HUGE_VALF\n";
  if (!device.fp16()) text += "#undef cl_khr_fp16\n";
  return text + "#line 1 \"<built in>\"\n" + std::string(compiler_text("prelude.cl"));
}

/// What messages call each file of a unit.
std::vector<std::string> file_names(const wire::Source& unit) {
  std::vector<std::string> names(unit.files_size());
  if (names.empty()) fail(ErrorKind::build_failed, "the source has no files");
  names[0] = unit.name().empty() ? "<source>" : unit.name();
  for (const auto& file : unit.files()) {
    for (const auto& include : file.includes()) {
      if (include.file() >= names.size()) fail(ErrorKind::build_failed, "the source lacks a file that it includes");
      if (names[include.file()].empty()) names[include.file()] = include.spelling();
    }
  }
  return names;
}

auto bundle_files(const SourceUnits& units, const std::vector<CompilerOptions>& options, const wire::Device& device) {
  auto files = llvm::makeIntrusiveRefCnt<llvm::vfs::InMemoryFileSystem>();
  const auto add = [&](const std::string& path, const std::string& text) {
    files->addFile(path, 0, llvm::MemoryBuffer::getMemBufferCopy(text, path));
  };
  add(device_header_path, device_header(device));
  std::string linked;
  for (std::size_t unit = 0; unit < units.size(); ++unit) {
    auto names = file_names(*units[unit]);
    if (units.size() > 1) {
      names[0] = fmt::format("unit {}", unit + 1);
      linked += unit_text(options[unit], device_header_path, bundle_path(unit, 0));
    }
    for (int index = 0; index < units[unit]->files_size(); ++index) {
      add(bundle_path(unit, index),
          fmt::format("#line 1 {}\n{}\n", string_literal(names[index]), units[unit]->files(index).text()));
    }
  }
  if (units.size() > 1) add(linked_units_path, "#line 1 \"<link>\"\n" + linked);
  return files;
}

// Types are alike on all of these, but only NVIDIA's knows the constraints of inline PTX.
const char* target_triple(const wire::Device& device) {
  if (device.address_bits() == 32) return "spir";
  return device.vendor().starts_with("NVIDIA") ? "nvptx64-nvidia-nvcl" : "spir64";
}

std::vector<std::string> clang_arguments(const std::vector<CompilerOptions>& units, const wire::Device& device) {
  std::string extensions =
      "-cl-ext=-all,+cl_khr_fp64,+__opencl_c_fp64,+cl_khr_fp16,+__opencl_c_int64,+cl_clang_storage_class_specifiers,+__"
      "opencl_c_images,+__opencl_c_read_"
      "write_images";
  for (const auto& extension : device.extensions())
    if (is_supported_extension(extension)) extensions += ",+" + extension;
  if (llvm::StringRef(extensions).contains("cl_khr_3d_image_writes")) extensions += ",+__opencl_c_3d_image_writes";
  std::vector<std::string> arguments{"-triple",
                                     target_triple(device),
                                     "-xcl",
                                     "-cl-std=CL1.2",
                                     extensions,
                                     "-fdeclare-opencl-builtins",
                                     "-ffp-contract=on",
                                     "-nostdsysteminc",
                                     "-nobuiltininc",
                                     "-disable-pragma-debug-crash",
                                     "-ferror-limit",
                                     "20",
                                     "-Wno-error=int-conversion",
                                     "-Wno-error=implicit-int"};
  if (units.size() > 1) {
    arguments.insert(arguments.end(), {linked_units_path, newest_standard(units)});
  } else {
    arguments.insert(arguments.end(), {"-include", device_header_path, bundle_path(0, 0)});
    arguments.insert(arguments.end(), units.front().clang.begin(), units.front().clang.end());
  }
  return arguments;
}

class ParseAction : public clang::SyntaxOnlyAction {
 public:
  std::vector<CompilerOptions> units;
  std::string* log_without_doubles = nullptr;  ///< The log, if the device has no doubles.

 private:
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& compiler,
                                                        llvm::StringRef file) override {
    auto consumer =
        units.size() > 1 ? separate_units(compiler, units) : SyntaxOnlyAction::CreateASTConsumer(compiler, file);
    if (!log_without_doubles) return consumer;
    return excuse_double_functions(std::move(consumer), compiler, *log_without_doubles);
  }
};

}  // namespace

struct ParsedSource::State {
  std::string log;
  llvm::raw_string_ostream stream{log};
  clang::CompilerInstance compiler;
  ParseAction action;
};

ParsedSource::ParsedSource(const wire::Source& source, const CompilerOptions& options, const wire::Device& device)
    : state_(std::make_unique<State>()) {
  auto& [log, stream, compiler, action] = *state_;
  const SourceUnits units = units_of(source);
  action.units = {options};
  for (const auto& unit : source.linked()) action.units.push_back(read_options(unit));
  if (!device.fp64()) {
    for (CompilerOptions& unit : action.units) unit.clang.emplace_back(single_precision_constants);
    action.log_without_doubles = &log;
  }
  const auto arguments = clang_arguments(action.units, device);
  std::vector<const char*> words(arguments.size());
  std::ranges::transform(arguments, words.begin(), &std::string::c_str);
  const auto report_to_log = [state = state_.get()] {
    state->compiler.createDiagnostics(
        new clang::TextDiagnosticPrinter(state->stream, &state->compiler.getDiagnosticOpts()));
  };
  report_to_log();
  bool parsed = clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), words, compiler.getDiagnostics());
  report_to_log();  // Now with the options' -w and -Werror.
  compiler.createFileManager(bundle_files(units, action.units, device));
  parsed = parsed && compiler.createTarget() && action.BeginSourceFile(compiler, compiler.getFrontendOpts().Inputs[0]);
  if (parsed) {
    compiler.getPreprocessor().addPPCallbacks(std::make_unique<IncludeLinker>(units, compiler.getPreprocessor()));
    parsed = !llvm::errorToBool(action.Execute()) && !compiler.getDiagnostics().hasErrorOccurred();
  }
  constexpr std::size_t longest_log = 64 << 10;
  log = printable_lines(llvm::StringRef(log).take_front(longest_log).rtrim());
  if (!parsed) throw Error(ErrorKind::build_failed, log);
  if (units.size() > 1) link_units(context());
}

ParsedSource::~ParsedSource() { state_->action.EndSourceFile(); }

clang::ASTContext& ParsedSource::context() const { return state_->compiler.getASTContext(); }

const std::string& ParsedSource::log() const { return state_->log; }

}  // namespace clpool
