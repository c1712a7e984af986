#pragma once

#include <map>

#include "coordinator/cli/jobs/job.hpp"

namespace clpool::cli {

/// A job's buffers by name, and the type that the job's steps give each. Buffers that are copied or swapped share one.
class BufferTypes {
 public:
  /// Returns its index.
  std::size_t add(const std::string& name);
  std::optional<std::size_t> find(const std::string& name) const;
  /// Throws, at the name's place, if there is no such buffer.
  std::size_t require(const Job::Named& name) const;
  const std::vector<std::string>& names() const { return names_; }

  /// Throws if the buffer already has a type that does not agree.
  void use_as(std::size_t buffer, const Type& type);
  void join(std::size_t first, std::size_t second);
  const Type* type_of(std::size_t buffer) const;

 private:
  std::size_t leader(std::size_t buffer) const;

  std::vector<std::string> names_;
  std::map<std::string, std::size_t> indices_;
  mutable std::vector<std::size_t> leaders_;
  std::vector<std::optional<Type>> types_;
};

}  // namespace clpool::cli
