#include "coordinator/cli/arrays/npy.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"

namespace clpool::cli {
namespace {

constexpr std::string_view npy_magic = "\x93NUMPY";
constexpr std::uint64_t max_npy_header = 1U << 20U;
constexpr std::size_t max_npy_axes = 64;
constexpr std::size_t max_record_fields = 4096;
constexpr int max_record_depth = 32;

void require_header(bool holds, std::string_view otherwise) {
  if (!holds) fail(ErrorKind::bad_input, "its .npy header is damaged: {}", otherwise);
}

/// The letter that stands for a scalar in a type such as "<f4".
char npy_letter(Scalar scalar) { return numpy_name(number_type(scalar)).front(); }

ArrayType plain_npy_type(std::string_view text) {
  const std::string_view whole = text;
  ArrayType type{.big_endian = text.starts_with('>')};
  if (text.find_first_of("<>|=") == 0) text.remove_prefix(1);
  require_header(!text.empty(), "a type is empty");
  char letter = text.front();
  if (letter == 'O') {
    fail(ErrorKind::bad_input, "it holds pickled Python objects, which are never loaded; save an array of numbers");
  }
  const auto [end, error] = std::from_chars(text.begin() + 1, text.end(), type.size);
  if (error == std::errc() && end == text.end()) {
    auto scalar_size = type.size;
    if (letter == 'V') return {.kind = ArrayType::Kind::bytes, .size = product({type.size})};
    if (letter == 'b' && type.size == 1) return {.kind = ArrayType::Kind::boolean};
    if (letter == 'c' && (type.size == 8 || type.size == 16)) {
      type.kind = ArrayType::Kind::complex;
      letter = 'f';
      scalar_size /= 2;
    }
    for (int code = static_cast<int>(Scalar::i8); code <= static_cast<int>(Scalar::f64); ++code) {
      type.scalar = static_cast<Scalar>(code);
      if (size_of(type.scalar) == scalar_size && npy_letter(type.scalar) == letter) return type;
    }
  }
  fail(ErrorKind::bad_input, "its type '{}' has no match in OpenCL C; save integers or floats of up to 64 bits",
       printable(whole));
}

/// Reads the Python literal that a header is.
class NpyHeaderReader {
 public:
  explicit NpyHeaderReader(std::string_view text) : rest_(text) {}

  NpyHeader read() {
    std::optional<ArrayType> found_type;
    std::optional<Shape> found_shape;
    std::optional<bool> fortran_order;
    sequence("{", "}", [&] {
      const auto key = string();
      expect(":");
      if (key == "descr") {
        found_type = type(0);
      } else if (key == "shape") {
        found_shape = shape();
      } else {
        require_header(key == "fortran_order", "it has an unknown key");
        fortran_order = take("True");
        if (!*fortran_order) expect("False");
      }
    });
    require_header(found_type && found_shape && fortran_order, "it lacks descr, fortran_order or shape");
    return {{*found_type, *found_shape}, *fortran_order};
  }

 private:
  bool next_is(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.starts_with(token);
  }

  bool take(std::string_view token) {
    const bool found = next_is(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void expect(std::string_view token) {
    if (!take(token)) require_header(false, fmt::format("{} is missing", token));
  }

  template <class Item>
  void sequence(std::string_view open, std::string_view close, Item item) {
    expect(open);
    while (!take(close)) {
      item();
      if (!next_is(close)) expect(",");
    }
  }

  std::string_view string() {
    const std::string_view quote = next_is("\"") ? "\"" : "'";
    expect(quote);
    std::size_t end = 0;
    while (end < rest_.size() && rest_[end] != quote.front()) end += rest_[end] == '\\' ? 2 : 1;
    require_header(end < rest_.size(), "a string has no end");
    const auto text = rest_.substr(0, end);
    rest_.remove_prefix(end + 1);
    return text;
  }

  Shape shape() {
    Shape sizes;
    sequence("(", ")", [&] {
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), sizes.emplace_back());
      require_header(error == std::errc() && sizes.size() <= max_npy_axes, "a shape is impossible");
      rest_.remove_prefix(end - rest_.begin());
      take("L");  // Python 2 marked long integers.
    });
    return sizes;
  }

  /// A name, or a (title, name) pair.
  std::string_view field_name() {
    if (!next_is("(")) return string();
    std::string_view name;
    sequence("(", ")", [&] { name = string(); });
    return name;
  }

  ArrayType type(int depth) {
    if (!next_is("[")) return plain_npy_type(string());
    require_header(depth < max_record_depth, "its fields nest more than 32 deep");
    ArrayType record{.kind = ArrayType::Kind::record, .size = 0};
    sequence("[", "]", [&] {
      expect("(");
      ArrayField field{printable(field_name()), record.size};
      expect(",");
      field.form.type = type(depth + 1);
      if (take(",") && next_is("(")) field.form.shape = shape();
      expect(")");
      record.size = product({record.size + product(field.form.shape, field.form.type.size)});
      // Padding has no name.
      if (!field.name.empty()) record.fields.push_back(std::move(field));
      require_header(record.fields.size() <= max_record_fields, "a record has more than 4096 fields");
    });
    return record;
  }

  std::string_view rest_;
};

std::string utf8_from_latin1(std::string_view text) {
  std::string result;
  for (const unsigned char code : text) {
    if (code >= 0x80) result += static_cast<char>(0xc0U | code >> 6U);
    result += static_cast<char>(code >= 0x80 ? code & 0xbfU : code);
  }
  return result;
}

std::string npy_descr(const ArrayType& type) {
  if (type.kind == ArrayType::Kind::bytes) return fmt::format("'|V{}'", type.size);
  if (type.kind != ArrayType::Kind::record) {
    return fmt::format("'{}{}{}'", type.size == 1 ? '|' : '<', numpy_name(type).front(), type.size);
  }
  std::string fields;
  for (const auto& [name, offset, form] : type.fields) {
    fields += fmt::format("{}('{}', {}{})", fields.empty() ? "" : ", ", name, npy_descr(form.type),
                          form.shape.empty() ? "" : ", " + shape_text(form.shape));
  }
  return "[" + fields + "]";
}

}  // namespace

NpyHeader read_npy_header(std::string_view file) {
  if (file.starts_with("PK")) fail(ErrorKind::bad_input, "it is a .npz archive; save one array with numpy.save");
  if (file.starts_with('\x80')) {
    fail(ErrorKind::bad_input, "it is a Python pickle, which is never loaded; save the array with numpy.save");
  }
  if (!npy_magic.starts_with(file.substr(0, npy_magic.size()))) {
    fail(ErrorKind::bad_input, "it is not a .npy file; if it holds raw bytes, let its name end in .bin");
  }
  const auto require_bytes = [&](std::uint64_t needed) {
    if (file.size() < needed) {
      fail(ErrorKind::bad_input, "it is truncated: it has {} bytes, and needs at least {}", file.size(), needed);
    }
  };
  constexpr std::size_t length_at = npy_magic.size() + 2;
  require_bytes(length_at + 4);
  const auto version = static_cast<unsigned char>(file[npy_magic.size()]);
  if (version < 1 || version > 3) {
    fail(ErrorKind::version_mismatch, "it has .npy version {}, and clpool reads versions 1 to 3", version);
  }
  const std::size_t text_at = length_at + (version == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, file.data() + length_at, text_at - length_at);
  require_header(length <= max_npy_header, "it is longer than the limit of 1 MiB");
  require_bytes(text_at + length);

  // The format has the names of fields in Latin-1 before version 3.
  const auto text = file.substr(text_at, length);
  auto header = NpyHeaderReader(version < 3 ? utf8_from_latin1(text) : std::string(text)).read();
  header.data_offset = text_at + length;
  require_header(header.form.type.size > 0, "its items have no size");
  require_bytes(header.data_offset + product(header.form.shape, header.form.type.size));
  return header;
}

std::string npy_header(const ArrayForm& form) {
  constexpr std::size_t alignment = 64;
  auto text = fmt::format("{{'descr': {}, 'fortran_order': False, 'shape': {}, }}", npy_descr(form.type),
                          shape_text(form.shape));
  const bool fits_version_1 = text.size() + alignment <= UINT16_MAX &&
                              std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; });
  auto header = std::string(npy_magic) + (fits_version_1 ? '\1' : '\3') + '\0';
  const std::size_t length_size = fits_version_1 ? 2 : 4;
  text.append(alignment - 1 - (header.size() + length_size + text.size()) % alignment, ' ') += '\n';
  const std::size_t length = text.size();
  return header.append(reinterpret_cast<const char*>(&length), length_size) + text;
}

}  // namespace clpool::cli
