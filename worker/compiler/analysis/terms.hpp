#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "proto/footprint.pb.h"

namespace clpool::analysis {

/// An expression, as its index in Terms. Equal expressions have equal indices.
enum class Term : std::uint32_t { none };

struct IntegerType {
  unsigned bits = 0;
  bool is_signed = false;

  bool holds(const IntegerType& other) const {
    return is_signed == other.is_signed ? bits >= other.bits : is_signed && bits > other.bits;
  }
  auto operator<=>(const IntegerType&) const = default;
};

/// The expressions of one kernel's footprint, simplified as they are built. proto/footprint.proto gives their meaning.
class Terms {
 public:
  using Op = wire::Footprint::Op;
  struct Node {
    Op op{};
    Term a{}, b{}, c{};
    std::int64_t value = 0;
    IntegerType type;
    std::uint32_t parameter = 0;

    auto operator<=>(const Node&) const = default;
  };

  Terms();

  Node operator[](Term term) const { return entries_[static_cast<std::size_t>(term)].node; }
  std::optional<std::int64_t> constant_of(Term term) const;
  /// The index that the next new term will have.
  Term next() const { return static_cast<Term>(entries_.size()); }
  /// Whether `term` is free of the unknowns and counters made since `moment`.
  bool predates(Term term, Term moment) const;

  Term constant(std::int64_t value);
  Term unknown(IntegerType type);
  Term unknown_offset() { return unknown({64, true}); }
  Term unknown_condition() { return equal(unknown({8, false}), constant(0)); }
  Term counter();
  Term argument(std::uint32_t parameter, std::int64_t position, IntegerType type);
  Term grid(Op op, std::int64_t dimension);

  Term wrap(Term term, IntegerType type);
  /// What `term` is before it wraps, if that makes no difference to its low `bits`.
  Term unwrapped(Term term, unsigned bits) const;
  Term binary(Op op, Term a, Term b);
  Term add(Term a, Term b) { return binary(wire::Footprint::ADD, a, b); }
  Term subtract(Term a, Term b) { return binary(wire::Footprint::SUBTRACT, a, b); }
  Term multiply(Term a, Term b) { return binary(wire::Footprint::MULTIPLY, a, b); }
  Term min(Term a, Term b) { return binary(wire::Footprint::MIN, a, b); }
  Term max(Term a, Term b) { return binary(wire::Footprint::MAX, a, b); }
  Term select(Term condition, Term if_true, Term if_false);

  Term less(Term a, Term b) { return binary(wire::Footprint::LESS, a, b); }
  Term equal(Term a, Term b) { return binary(wire::Footprint::EQUAL, a, b); }
  Term fits(Term term, IntegerType type) { return equal(wrap(term, type), term); }
  Term nonzero(Term term);
  Term negation(Term condition);
  Term both(Term a, Term b);
  Term either(Term a, Term b) { return negation(both(negation(a), negation(b))); }

  /// Appends what `footprint` still lacks of `term`, and returns its index there.
  std::uint32_t emit(Term term, wire::Footprint& footprint);

 private:
  struct Entry {
    Node node;
    Term newest_unknown{};
    std::optional<std::uint32_t> emitted;
  };

  Term intern(const Node& node);
  bool is_condition(Term term) const;
  Entry& entry(Term term) { return entries_[static_cast<std::size_t>(term)]; }

  std::vector<Entry> entries_;
  std::map<Node, Term> index_;
};

}  // namespace clpool::analysis
