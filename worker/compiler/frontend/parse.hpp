#pragma once

#include <memory>
#include <string>

#include "proto/device.pb.h"
#include "proto/kernel.pb.h"
#include "worker/compiler/frontend/options.hpp"

namespace clang {
class ASTContext;
}

namespace clpool {

/// A source, preprocessed and parsed as `device` would see it, with all its units linked. No file is read.
class ParsedSource {
 public:
  /// `options` are those of its first unit. Throws `build_failed` with Clang's messages.
  ParsedSource(const wire::Source& source, const CompilerOptions& options, const wire::Device& device);
  ~ParsedSource();

  clang::ASTContext& context() const;
  /// The warnings.
  const std::string& log() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace clpool
