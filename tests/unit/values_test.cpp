#include <clpool/arguments.hpp>
#include <clpool/error.hpp>
#include <cmath>

#include "common/base/half.hpp"
#include "tests/support/catch.hpp"

namespace clpool {
namespace {

Type number_type(const char* name, Scalar scalar, std::uint64_t size, std::uint32_t lanes = 1) {
  return {.name = name, .size = size, .alignment = size, .scalar = scalar, .lanes = lanes};
}

const Type uchar_type = number_type("uchar", Scalar::u8, 1);
const Type int_type = number_type("int", Scalar::i32, 4);
const Type long_type = number_type("long", Scalar::i64, 8);
const Type ulong_type = number_type("ulong", Scalar::u64, 8);
const Type half_type = number_type("half", Scalar::f16, 2);
const Type float_type = number_type("float", Scalar::f32, 4);
const Type float3_type = number_type("float3", Scalar::f32, 16, 3);

}  // namespace

TEST_CASE("integers are packed exactly or refused") {
  CHECK(parse_value(ulong_type, "18446744073709551615") == raw(UINT64_MAX).bytes);
  CHECK(parse_value(long_type, "-9223372036854775808") == raw(INT64_MIN).bytes);
  CHECK(parse_value(int_type, " +0x10 ") == raw(16).bytes);
  CHECK(parse_value(int_type, "010") == raw(10).bytes);
  CHECK(parse_value(int_type, "1e3") == raw(1000).bytes);
  CHECK(pack_value(int_type, numbers(-3.0)) == raw(-3).bytes);
  REQUIRE_ERROR(parse_value(uchar_type, "256"), bad_argument, "256", "0 to 255");
  REQUIRE_ERROR(parse_value(ulong_type, "-1"), bad_argument, "out of range");
  REQUIRE_ERROR(parse_value(long_type, "-9223372036854775809"), bad_argument, "out of range");
  REQUIRE_ERROR(parse_value(long_type, "9007199254740993.0"), bad_argument, "in full");
  REQUIRE_ERROR(pack_value(long_type, numbers(0x1p63)), bad_argument, "out of range");
  REQUIRE_ERROR(parse_value(int_type, "2.5"), bad_argument, "whole number");
  for (const char* text : {"nan", "inf", "", "-", "--1", "1x", "0x"}) {
    REQUIRE_ERROR(parse_value(int_type, text), bad_argument, "");
  }
}

TEST_CASE("only a fraction is rounded, and once") {
  CHECK(parse_value(float_type, "0.1") == raw(0.1F).bytes);
  CHECK(parse_value(float_type, "-0") == raw(-0.0F).bytes);
  CHECK(parse_value(float_type, "-inf") == raw(-INFINITY).bytes);
  CHECK(parse_value(float_type, "1.00000005960464477539062500001") == raw(std::nextafter(1.0F, 2.0F)).bytes);
  CHECK(parse_value(half_type, "1.5") == raw(std::uint16_t{0x3e00}).bytes);
  REQUIRE_ERROR(parse_value(float_type, "1e39"), bad_argument, "out of range");
  REQUIRE_ERROR(parse_value(float_type, "1e-50"), bad_argument, "out of range");
  REQUIRE_ERROR(parse_value(half_type, "65520.0"), bad_argument, "out of range");
  REQUIRE_ERROR(pack_value(float_type, numbers(16777217)), bad_argument, "16777217.0");
}

TEST_CASE("every half survives a round trip, and ties go to even") {
  int wrong = 0;
  for (std::uint16_t bits = 0; bits < 0x7c00; ++bits) {
    wrong += to_half(from_half(bits)) != bits || to_half(-from_half(bits)) != (bits | 0x8000);
    if (bits < 0x7bff) wrong += to_half((from_half(bits) + from_half(bits + 1)) / 2) != bits + bits % 2;
  }
  CHECK(wrong == 0);
  CHECK(from_half(1) == 0x1p-24);
  CHECK(from_half(0x7bff) == 65504);
  CHECK(std::isnan(from_half(to_half(NAN))));
}

TEST_CASE("a struct takes its fields in order, and its padding is zero") {
  const Type body{.name = "Body", .size = 48, .fields = {{"tag", 0, {}, uchar_type}, {"at", 16, {2}, float3_type}}};
  const std::array<float, 11> after_tag{0, 0, 0, 1, 2, 3, 0, 4, 5, 6, 0};
  CHECK(parse_value(body, "7, 1,2,3, 4,5,6") == raw(7).bytes + raw(after_tag).bytes);
  REQUIRE_ERROR(parse_value(body, "7,1,2,3"), bad_argument, "7 numbers for tag, at", "got 4");
  REQUIRE_ERROR(parse_value(body, "300,1,2,3,4,5,6"), bad_argument, "field tag");
}

TEST_CASE("a signature reads as OpenCL C") {
  const Signature signature{.name = "scale",
                            .parameters = {{.name = "x", .space = Space::global, .type = float_type, .is_const = true},
                                           {.name = "by", .type = float3_type}}};
  CHECK(to_string(signature) == "scale(global const float* x, float3 by)");
}

}  // namespace clpool
