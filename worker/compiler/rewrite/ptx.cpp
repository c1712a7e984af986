#include "worker/compiler/rewrite/ptx.hpp"

#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/StringExtras.h>

#include <set>
#include <vector>

#include "common/base/fail.hpp"

namespace clpool {
namespace {

using llvm::StringRef;

/// None reaches memory, branches or sees another item.
bool is_register_instruction(StringRef name) {
  return llvm::is_contained<StringRef>(
      {"abs", "add",  "addc",  "and",  "bfe", "bfi", "bfind", "bmsk", "brev", "clz",   "cnot",  "copysign", "cos",
       "cvt", "div",  "dp2a",  "dp4a", "ex2", "fma", "lg2",   "lop3", "mad",  "mad24", "madc",  "max",      "min",
       "mov", "mul",  "mul24", "neg",  "not", "or",  "popc",  "prmt", "rcp",  "rem",   "rsqrt", "sad",      "selp",
       "set", "setp", "shf",   "shl",  "shr", "sin", "slct",  "sqrt", "sub",  "subc",  "tanh",  "testp",    "xor"},
      name);
}

class PtxWriter {
 public:
  PtxWriter(StringRef text, unsigned outputs, unsigned operands)
      : rest_(text), outputs_(outputs), operands_(operands) {}

  std::string write() {
    while (!(rest_ = rest_.ltrim()).empty()) {
      if (take("{")) {
        scopes_.emplace_back();
      } else if (scopes_.size() > 1 && take("}")) {
        scopes_.pop_back();
      } else if (rest_.consume_front("//")) {
        rest_ = rest_.split('\n').second;
      } else if (rest_.startswith(".reg")) {
        declaration();
      } else if (!take(";")) {
        instruction();
      }
    }
    if (scopes_.size() > 1) refuse("a brace is left open");
    return "{" + text_ + "}";
  }

 private:
  [[noreturn]] static void refuse(std::string_view why) {
    fail(ErrorKind::build_failed, "inline assembly may only be PTX that computes on registers, but {}", why);
  }

  bool take(StringRef sign) {
    rest_ = rest_.ltrim();
    if (!rest_.consume_front(sign)) return false;
    text_ += sign;
    return true;
  }

  void require(StringRef sign) {
    if (!take(sign)) refuse(fmt::format("it has \"{}\" in place of \"{}\"", rest_.take_front(12).str(), sign.str()));
  }

  StringRef word() {
    rest_ = rest_.ltrim();
    const StringRef found =
        rest_.take_while([](char c) { return llvm::isAlnum(c) || c == '_' || c == '.' || c == '%'; });
    rest_ = rest_.drop_front(found.size());
    return found;
  }

  /// A name of its own keeps a register from standing for one of the kernel's, or for a symbol's address.
  static std::string renamed(StringRef name) { return "clp_register_" + llvm::toHex(name); }

  // Each starts as zero, as the assembler may give an unset register another value at each use.
  void declaration() {
    rest_.consume_front(".reg");
    const StringRef type = word();
    const bool is_number = type.size() == 4 && StringRef("busf").contains(type[1]) &&
                           llvm::is_contained<StringRef>({"16", "32", "64"}, type.drop_front(2));
    if (type != ".pred" && !(type.startswith(".") && is_number)) refuse("it declares a register of an unknown type");
    do {
      const StringRef name = word();
      scopes_.back().insert(name);
      text_ += fmt::format(".reg {0} {1}; mov{2} {1}, 0; ", type.str(), renamed(name),
                           is_number ? ".b" + type.drop_front(2).str() : ".pred");
    } while ((rest_ = rest_.ltrim()).consume_front(","));
    if (!rest_.consume_front(";")) refuse("a declaration is more than a list of names");
  }

  void instruction() {
    if (take("@")) operand(false);
    const StringRef name = word();
    if (!is_register_instruction(name.split('.').first) || name.contains('%'))
      refuse(fmt::format("it has \"{}\"", name.empty() ? rest_.take_front(12).str() : name.str()));
    text_ += " " + name.str() + " ";
    do operand(true);
    while (take("|"));
    while (take(",")) operand(false);
    require(";");
  }

  void operand(bool written) {
    if (!take("{")) return scalar(written);
    do scalar(written);
    while (take(","));
    require("}");
  }

  void scalar(bool written) {
    if (!written && !take("!")) take("-");
    const StringRef name = word();
    if (unsigned index = 0; name.startswith("%") && !name.drop_front().getAsInteger(10, index)) {
      if (index >= (written ? outputs_ : operands_))
        refuse(fmt::format("it writes {}, which is no output", name.str()));
      text_ += fmt::format("%{}", index);
    } else if (llvm::any_of(scopes_, [&](const auto& names) { return names.contains(name); })) {
      text_ += renamed(name);
    } else if (written ? name == "_" : !name.empty() && llvm::isDigit(name[0]) && !name.contains('%')) {
      text_ += name;
    } else {
      refuse(fmt::format("\"{}\" is no operand, number or register of its own",
                         name.empty() ? rest_.take_front(12).str() : name.str()));
    }
  }

  StringRef rest_;
  unsigned outputs_;
  unsigned operands_;
  std::vector<std::set<StringRef>> scopes_{1};
  std::string text_;
};

}  // namespace

std::string register_only_ptx(std::string_view text, unsigned outputs, unsigned operands) {
  return PtxWriter(text, outputs, operands).write();
}

}  // namespace clpool
