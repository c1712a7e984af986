#include "coordinator/cli/arrays/mapping.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "common/base/fail.hpp"

namespace clpool::cli {
namespace {

using ArrayKind = ArrayType::Kind;

const ArrayField* find_field(const ArrayType& record, std::string_view name) {
  const auto found = std::ranges::find(record.fields, name, &ArrayField::name);
  return found == record.fields.end() ? nullptr : &*found;
}

std::string field_context(const std::string& field) { return field.empty() ? "" : "field " + field + ": "; }

/// Takes the axis that holds a vector's lanes off `shape`, and returns how many items make one element.
std::uint64_t take_lanes(const ArrayType& type, Shape& shape, const Type& element, const std::string& field) {
  if (element.lanes <= 1 || type.kind == ArrayKind::complex || type.kind == ArrayKind::record) return 1;
  if (!shape.empty() && shape.back() == element.lanes) {
    shape.pop_back();
  } else if (shape.size() == 1 && element.lanes != 3 && shape.front() % element.lanes == 0) {
    // A flat array can mean only one thing, unless the vector has padding.
    shape.front() /= element.lanes;
  } else {
    fail(ErrorKind::bad_argument, "{}{} needs an array whose last axis is {}, and this one has shape {}",
         field_context(field), element.name, element.lanes, shape_text(shape));
  }
  return element.lanes;
}

class Matcher {
 public:
  Matcher(std::vector<Mapping::Run>& runs, bool may_drop) : runs_(runs), may_drop_(may_drop) {}

  /// One element.
  void match(const ArrayType& type, std::uint64_t file_at, const Type& element, std::uint64_t device_at,
             const std::string& field) {
    const bool plain = type.kind == ArrayKind::number || type.kind == ArrayKind::boolean;
    const bool complex = type.kind == ArrayKind::complex;
    if (element.scalar && (plain || (complex && element.lanes == 2))) {
      add({{file_at, type.scalar, type.big_endian}, {device_at, *element.scalar}, element.lanes, field});
    } else if (type.kind == ArrayKind::record && element.lanes > 1) {
      match_named_lanes(type, file_at, element, device_at, field);
    } else if (type.kind == ArrayKind::record && !element.fields.empty()) {
      match_fields(type, file_at, element, device_at, field);
    } else if (type.size == element.size && !type.big_endian && (is_opaque(element) || type.kind == ArrayKind::bytes)) {
      add({{file_at}, {device_at}, element.size, field});
    } else {
      const char* const advice = complex ? "; complex numbers suit float2 and double2" : "";
      fail(ErrorKind::bad_argument, "{}a {} array does not suit {}{}", field_context(field), numpy_name(type),
           element.name, element.fields.empty() ? advice : ", which needs a structured array with its fields' names");
    }
  }

 private:
  void add(Mapping::Run run) {
    if (!runs_.empty() && runs_.back().field == run.field) {
      auto& last = runs_.back();
      const auto continues = [&](const Mapping::Side& before, const Mapping::Side& after) {
        return after.scalar == before.scalar && after.big_endian == before.big_endian &&
               after.offset == before.offset + last.count * size_of(before.scalar);
      };
      if (continues(last.file, run.file) && continues(last.device, run.device)) {
        last.count += run.count;
        return;
      }
    }
    runs_.push_back(std::move(run));
  }

  /// PyOpenCL's vector types are records of s0, s1, ..., with padding0 after a third lane.
  void match_named_lanes(const ArrayType& type, std::uint64_t file_at, const Type& vector, std::uint64_t device_at,
                         const std::string& field) {
    const bool by_letter = vector.lanes <= 4 && find_field(type, "x") != nullptr;
    const Type lane{.name = vector.name, .size = size_of(*vector.scalar), .scalar = vector.scalar, .lanes = 1};
    Type as_struct{.name = vector.name, .size = vector.size};
    for (std::uint32_t i = 0; i < vector.lanes; ++i) {
      as_struct.fields.push_back(
          {by_letter ? std::string(1, "xyzw"[i]) : fmt::format("s{}", i), i * lane.size, {}, lane});
    }
    auto lanes = type;
    std::erase_if(lanes.fields, [](const ArrayField& each) { return each.name == "padding0"; });
    match_fields(lanes, file_at, as_struct, device_at, field);
  }

  void match_fields(const ArrayType& type, std::uint64_t file_at, const Type& element, std::uint64_t device_at,
                    const std::string& outer) {
    const auto path = [&](const std::string& name) { return outer.empty() ? name : outer + "." + name; };
    auto unmatched = names_of(type.fields);
    for (const auto& field : element.fields) {
      const auto name = path(field.name);
      const auto* const given = find_field(type, field.name);
      if (given == nullptr) {
        fail(ErrorKind::bad_argument, "{} has a field \"{}\", and the array has only: {}", element.name, name,
             fmt::join(names_of(type.fields), ", "));
      }
      std::erase(unmatched, field.name);
      auto shape = given->form.shape;
      const auto step = take_lanes(given->form.type, shape, field.type, name) * given->form.type.size;
      const auto count = product(field.extents);
      if (product(shape) != count || (shape.size() > 1 && field.extents.size() > 1 && shape != field.extents)) {
        fail(ErrorKind::bad_argument, "field {} has shape {} in the array, and {} in {}", name, shape_text(shape),
             shape_text(field.extents), element.name);
      }
      for (std::uint64_t i = 0; i < count; ++i) {
        match(given->form.type, file_at + given->offset + i * step, field.type,
              device_at + field.offset + i * field.type.size, name);
      }
    }
    if (!unmatched.empty() && !may_drop_) {
      fail(ErrorKind::bad_argument, "the array has a field \"{}\" that {} lacks; --cast drops it",
           path(unmatched.front()), element.name);
    }
  }

  std::vector<Mapping::Run>& runs_;
  bool may_drop_;
};

ArrayType record_for(const Type& element, const ArrayType* origin) {
  ArrayType record{.kind = ArrayKind::record, .size = 0};
  const auto in_origin = [&](const std::string& name) {
    return origin != nullptr ? find_field(*origin, name) : nullptr;
  };
  for (const auto& field : element.fields) {
    const auto* const was = in_origin(field.name);
    record.fields.push_back(
        {field.name, 0, array_for(field.type, field.extents, was != nullptr ? &was->form.type : nullptr)});
  }
  if (origin != nullptr) {
    std::ranges::stable_sort(record.fields, {}, [&](const ArrayField& field) { return in_origin(field.name); });
  }
  for (auto& field : record.fields) {
    field.offset = record.size;
    record.size += product(field.form.shape, field.form.type.size);
  }
  return record;
}

}  // namespace

bool Mapping::is_identity() const {
  std::uint64_t covered = 0;
  for (const auto& run : runs) {
    if (run.file.scalar != run.device.scalar || run.file.offset != run.device.offset || run.file.big_endian)
      return false;
    covered += run.count * size_of(run.file.scalar);
  }
  return covered == file_size && covered == device_size;
}

Mapping map_array(const ArrayForm& array, const Type& element, bool may_drop) {
  Mapping mapping{.shape = array.shape, .device_size = element.size};
  mapping.file_size = take_lanes(array.type, mapping.shape, element, "") * array.type.size;
  Matcher(mapping.runs, may_drop).match(array.type, 0, element, 0, "");
  return mapping;
}

ArrayForm array_for(const Type& element, const Shape& shape, const ArrayType* origin) {
  if (!element.fields.empty()) return {record_for(element, origin), shape};
  if (!element.scalar) {
    return {element.size == 1 ? ArrayType{} : ArrayType{.kind = ArrayKind::bytes, .size = element.size}, shape};
  }
  if (origin != nullptr && origin->kind == ArrayKind::complex && *element.scalar >= Scalar::f32) {
    return {{.kind = ArrayKind::complex, .scalar = *element.scalar, .size = element.size}, shape};
  }
  ArrayForm array{number_type(*element.scalar), shape};
  if (element.lanes > 1) array.shape.push_back(element.lanes);
  return array;
}

Type own_type(const ArrayType& type) {
  Type element{.name = numpy_name(type), .size = type.size, .alignment = 1};
  if (type.kind != ArrayKind::record && type.kind != ArrayKind::bytes) {
    element.scalar = type.scalar;
    element.lanes = type.kind == ArrayKind::complex ? 2 : 1;
  }
  // Matching takes time for every field of every nested item, and only the file itself bounds them here.
  constexpr std::uint64_t max_record_size = 64U << 10U;
  if (type.size > max_record_size) fail(ErrorKind::limit, "its items are larger than the limit of 64 KiB");
  for (const auto& field : type.fields) {
    if (field.form.type.size == 0) continue;
    element.fields.push_back({field.name, field.offset, field.form.shape, own_type(field.form.type)});
  }
  return element;
}

}  // namespace clpool::cli
