#pragma once

// The units of a linked program are parsed in turn into one syntax tree, so that the rest of the compiler sees one
// program. At each boundary Clang is made to forget the macros, names, pragmas and options of the unit before.

#include <memory>
#include <string>
#include <vector>

#include "worker/compiler/frontend/options.hpp"

namespace clang {
class ASTConsumer;
class CompilerInstance;
}  // namespace clang

namespace clpool {

/// The text that has Clang read one unit: its macro options, the device's `header`, and its `main_file`.
std::string unit_text(const CompilerOptions& options, const std::string& header, const std::string& main_file);

/// The -cl-std option that Clang is started with. Each version of the language accepts the earlier ones.
std::string newest_standard(const std::vector<CompilerOptions>& units);

/// Keeps the units apart while `compiler` parses their `unit_text`s.
std::unique_ptr<clang::ASTConsumer> separate_units(clang::CompilerInstance& compiler,
                                                   std::vector<CompilerOptions> units);

}  // namespace clpool
