#pragma once

#include <clang/AST/ASTContext.h>

#include <map>
#include <set>
#include <string>

#include "proto/device.pb.h"

namespace clpool {

/// Spells the source's types in the rewritten source, and declares them there.
///
/// An array becomes a struct with the one member `e`, so that it can be assigned. Padding becomes members, and a stored
/// 3-vector a 4-vector, so that no byte is ever undefined. A checked pointer becomes a struct that has its bounds.
class TypeTable {
 public:
  /// Thrown for a type that has no spelling; the caller knows the line.
  struct Unsupported {
    clang::QualType type;
    std::string message() const { return "the type " + type.getAsString() + " cannot be made safe"; }
  };

  TypeTable(const clang::ASTContext& context, const wire::Device& device, bool checked)
      : context_(context), device_(device), checked_(checked) {}

  std::string value(clang::QualType type);
  /// An image or a sampler, which only a parameter can have.
  static std::string handle(clang::QualType type);
  std::string stored(clang::QualType type);
  /// `stored`, with its volatile.
  std::string declared(clang::QualType type);
  /// `declared`, for an access with less than its natural alignment, or to bytes that also have another type.
  std::string accessed(clang::QualType type, std::uint64_t alignment, bool punned);
  std::string pointer(clang::LangAS space) const;
  std::string zero(clang::QualType type);
  /// Whether it is a double, or a vector of them, that is computed with integers.
  bool is_emulated(clang::QualType type) const;

  /// `text`, a value of `type`, as it is stored, and back.
  std::string to_stored(clang::QualType type, const std::string& text);
  static std::string from_stored(clang::QualType type, const std::string& text);
  /// `text` with its float32s in the form that strict floats require. In other variants it is left as it is.
  std::string canonical(clang::QualType type, const std::string& text);

  /// Such as ".f2".
  std::string member(const clang::FieldDecl& field);
  /// In private memory, where checked pointers take more room than the source's.
  std::uint64_t size(clang::QualType type);
  std::uint64_t offset(const clang::FieldDecl& field);
  std::uint64_t size(clang::QualType type, clang::LangAS space);
  std::uint64_t alignment(clang::QualType type) const;

  /// Whether `type` is or contains a checked pointer, into `space` if that is given.
  bool holds_pointer(clang::QualType type, std::optional<clang::LangAS> space = {});

  /// The same, but also for a struct that only another unit defines.
  bool may_hold_pointer(clang::QualType type, std::optional<clang::LangAS> space = {});
  /// Whether private memory can be used as both types, without a pointer being read or written as anything else. That
  /// must hold for what their pointers point to as well.
  bool may_share_memory(clang::QualType one, clang::QualType other, int depth = 0);

  const std::string& declarations() const { return declarations_; }
  /// Keeps the names of a source's checked and unchecked parts apart.
  std::string_view prefix() const { return checked_ ? "clp_" : "clp_raw_"; }

 private:
  std::string number(clang::QualType type) const;
  std::string aggregate(clang::QualType type);
  std::string record_body(const clang::RecordDecl& record);
  std::string canonicaliser(clang::QualType type);
  std::string fresh_name(std::string_view kind);

  const clang::ASTContext& context_;
  const wire::Device& device_;
  bool checked_;
  std::map<const clang::Type*, std::string> aggregates_;
  std::map<const clang::Type*, std::string> canonicalisers_;
  std::map<std::string, std::string> aliases_;
  std::map<const clang::RecordDecl*, std::set<clang::LangAS>> pointer_spaces_;
  std::map<const clang::RecordDecl*, std::vector<std::uint64_t>> widened_offsets_;
  std::string declarations_;
  int names_ = 0;
};

/// "global", "constant", "local" or "private".
std::string_view space_name(clang::LangAS space);

}  // namespace clpool
