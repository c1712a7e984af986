#include "common/kernel/source.hpp"

#include <fmt/format.h>

#include <clpool/error.hpp>

#include "common/kernel/source_scan.hpp"
#include "coordinator/model/source_state.hpp"
#include "tests/allowlist/scratch.hpp"
#include "tests/support/catch.hpp"

namespace clpool {
namespace {

std::string digest_of(std::string_view text, const std::vector<std::string>& options = {}) {
  return Source::from_text(text, options).digest();
}

std::string operands_in(std::string_view text) {
  std::string operands;
  for (const auto& directive : scan_directives(text)) operands += directive.operand;
  return operands;
}

int files_in(const Source& source) { return source.state().bundle.files_size(); }

/// The main file's includes that were found, each followed by a space.
std::string found_includes(const Scratch& files, const std::string& text,
                           const std::vector<std::string>& options = {}) {
  const auto quoting = "#define Q_(...) #__VA_ARGS__\n#define Q(x) Q_(x)\n";
  const auto source = Source::from_file(files.write("main.cl", quoting + text), options);
  std::string found;
  for (const auto& include : source.state().bundle.files(0).includes()) found += include.spelling() + ' ';
  return found;
}

}  // namespace

TEST_CASE("a digest is the hash of a fixed framing") {
  // printf 'clpool source 1\n1\n3\nabc0\n1\n5\n-DN=1' | sha256sum
  CHECK(digest_of("abc", {"-DN"}) == "c17ac3051950155753e18a2a5c934b2864e7dc91ca615c927ebf2d378079dc7b");
}

TEST_CASE("how a file was saved changes no digest") {
  const auto plain = digest_of("a\nb\n");
  CHECK(digest_of("a\r\nb\r\n") == plain);
  CHECK(digest_of("a\rb\r") == plain);
  CHECK(digest_of("\357\273\277a\nb\n") == plain);
  CHECK(digest_of("a\nc\n") != plain);
  REQUIRE_ERROR(digest_of(std::string_view("\xff\xfek\0e\0", 6)), bad_input, "UTF-16", "save it as UTF-8");
}

TEST_CASE("options that mean the same give one digest") {
  const auto plain = digest_of("x", {"-DA=1", "-DB=2", "-cl-mad-enable"});
  CHECK(digest_of("x", {"-cl-mad-enable", "-D", "B=2", "-D", "A", "-I", "/nowhere"}) == plain);
  CHECK(digest_of("x", {"-DA=7", "-DA=1", "-DB=2", "-cl-mad-enable"}) == plain);
  CHECK(digest_of("x", {"-DA=1", "-DA=7", "-DB=2", "-cl-mad-enable"}) != plain);
  CHECK(digest_of("x", {"-DA=1 -DB=2", "-cl-mad-enable"}) != plain);
  CHECK(digest_of("x", {"-DA=1", "-DB=2"}) != plain);
}

TEST_CASE("only OpenCL's own options are taken") {
  for (const char* option : {"-fplugin=x.so", "-Xclang", "-include", "@file", "-cl-x -load"})
    REQUIRE_ERROR(digest_of("x", {option}), bad_input, "not an OpenCL build option");
  REQUIRE_ERROR(digest_of("x", {"-D"}), bad_input, "needs a value");
  REQUIRE_ERROR(digest_of("x", {"-D=3"}), bad_input, "macro's name");
  REQUIRE_ERROR(digest_of("x", {"-DA=1\n#include <x>"}), bad_input, "one line");
}

TEST_CASE("PyOpenCL's random constant changes no digest, and hides nothing") {
  const std::string added = "\n\n__constant int pyopencl_defeat_cache_0123456789abcdef0123456789abcdef = 0;";
  CHECK(digest_of("x\n" + added) == digest_of("x\n"));
  CHECK(Source::from_text("x\n" + added).state().bundle.files(0).text() == "x\n");
  CHECK(digest_of("x\n" + added + " more") != digest_of("x\n"));
}

TEST_CASE("the scan sees the includes that a preprocessor would") {
  CHECK(operands_in("#include \"a\"\n  #  include <b//c>\n#include\"d\"") == "\"a\"<b//c>\"d\"");
  CHECK(operands_in("#inc\\\nlude \\ \n\"a\"\n/* x\n*/ # /**/ include /**/ <b>") == "\"a\"<b>");
  CHECK(operands_in("// #include <a>\n/*\n#include <b>\n*/\n// \\\n#include <c>\nx #include <d>").empty());
  CHECK(operands_in("s = \"/*\\\"/*\"; c = '\"'; // /*\n#include <a>\ndon't\n#include <b>") == "<a><b>");
  CHECK(operands_in("#include \"open\n#include\n#included <a>\n/* open").empty());
}

TEST_CASE("includes count by their text, not by their place") {
  const Scratch files;
  const auto* text = "#include \"a.h\"\n#ifdef HOST\n#include <absent.h>\n#endif\n";
  files.write("one/a.h", "#include \"sub/b.h\"\n");
  files.write("one/sub/b.h", "int b;\n");
  files.write("headers/a.h", "#include \"sub/b.h\"\r\n");
  files.write("headers/sub/b.h", "int b;\r\n");
  const auto beside = Source::from_file(files.write("one/k.cl", text));
  const auto other = files.write("two/renamed.cl", text);
  const auto option = "-I" + (files.root / "headers").string();
  CHECK(files_in(beside) == 3);
  CHECK(Source::from_file(other, {option}).digest() == beside.digest());
  CHECK(Source::from_file(other).digest() != beside.digest());
  files.write("headers/sub/b.h", "int c;\n");
  CHECK(Source::from_file(other, {option}).digest() != beside.digest());
}

TEST_CASE("cycles end, and an include may be named by a macro") {
  const Scratch files;
  files.write("a.h", "#include \"./b.h\"\n");
  files.write("b.h", "#include \"a.h\"\n#include \"k.cl\"\n");
  files.write("c.h", "");
  CHECK(files_in(Source::from_file(files.write("k.cl", "#include \"a.h\"\n"))) == 3);
  CHECK(files_in(Source::from_file(files.write("m.cl", "#define A \"c.h\"\n#define B A\n#include B\n"))) == 2);
  CHECK(files_in(Source::from_file(files.write("d.cl", "#include H\n"), {"-DH=\"c.h\""})) == 2);
  CHECK(files_in(Source::from_file(files.write("e.cl", "#define H H\n#include H\n#include \".\"\n"))) == 1);
}

TEST_CASE("an include's name is expanded as C does it") {
  const Scratch files;
  for (const char* name : {"lib/a.h", "lib/v2.h", "my lib/a.h", "1e-D/a.h", "a,b.h"}) files.write(name, "");
  files.write("names.h", "#pragma once\n#define NAME Q(lib/a.h)\n#include \"names.h\"\n#include \"names.h\"\n");
  const std::string root = files.root.string();
  CHECK(found_includes(files, "#include Q(D/a.h) // b.h", {"-DD=" + root + "/lib"}) == root + "/lib/a.h ");
  CHECK(found_includes(files, "#include S(lib/a.h)", {"-DS(x)=#x"}) == "lib/a.h ");
  CHECK(found_includes(files, "#define V(n) Q(lib/v##n.h)\n#define W(n) V(n)\n#include W(N)", {"-DN=2"}) ==
        "lib/v2.h ");
  CHECK(found_includes(files, "#define IN(x) <lib/x>\n#include IN(a.h)", {"-I" + root}) == "lib/a.h ");
  CHECK(found_includes(files, "#include Q( my /**/  lib/a.h )") == "my lib/a.h ");
  CHECK(found_includes(files, "#include Q(1e-D/a.h)", {"-DD=x"}) == "1e-D/a.h ");
  CHECK(found_includes(files, "#include Q_(a,b.h)") == "a,b.h ");
  CHECK(found_includes(files, "#define lib lib/a\n#include Q(lib.h)") == "lib/a.h ");
  CHECK(found_includes(files, "#define F a\n#undef F\n#define F v2\n#include Q(lib/F.h)") == "lib/v2.h ");
  CHECK(found_includes(files, "#include \"names.h\"\n#include NAME") == "lib/a.h names.h ");
  CHECK(found_includes(files, "#include Q(\n#include Q\n#define B( ## #\n#include B()\n#endif\n#else").empty());

  const auto digest = [&] { return digest_of("#include S(" + root + "/lib/a.h)", {"-DS(x)=#x"}); };
  const auto before = digest();
  files.write("lib/a.h", "int changed;");
  CHECK(digest() != before);
}

TEST_CASE("an expanded include counts if some device may reach it") {
  const Scratch files;
  files.write("a.h", "");
  files.write("b.h", "");
  const auto under = [&](const std::string& test) {
    return found_includes(files, test + "\n#include Q(a.h)\n#else\n#include Q(b.h)\n#endif", {"-DN=3"});
  };
  for (const char* test : {"#ifdef N", "#if defined(N) && N * 2 + 1 == 7", "#ifdef __OPENCL_VERSION__",
                           "#if 0\n#elif (1 << N) > 0x7u ? !ABSENT : 0", "#if N || cl_khr_fp64", "#if -N < ~0"})
    CHECK(under(test) == "a.h ");
  for (const char* test : {"#if 0", "#ifdef __CUDACC__", "#ifndef N", "#if N % 3 && defined cl_khr_fp16"})
    CHECK(under(test) == "b.h ");
  for (const char* test : {"#ifdef cl_khr_fp64", "#if __OPENCL_C_VERSION__ >= 200", "#if __has_include(\"a.h\")",
                           "#if -1 < 0u", "#if 1 / 0"})
    CHECK(under(test) == "a.h b.h ");
  CHECK(found_includes(files, "#ifdef cl_khr_fp64\n#define F a\n#else\n#define F b\n#endif\n#include Q(F.h)") ==
        "a.h b.h ");
}

TEST_CASE("macros and includes that multiply are refused or cut short") {
  const Scratch files;
  std::string doubling = "#define A0 x\n";
  std::string nested = "x";
  std::string earlier;
  for (int i = 1; i <= 40; ++i) {
    doubling += fmt::format("#define A{0} A{1} A{1}\n", i, i - 1);
    files.write(std::to_string(i), fmt::format("#ifndef G{0}\n#define G{0}\n{1}#endif\n", i, earlier));
    earlier += fmt::format("#include \"{}\"\n", i);
  }
  for (int i = 0; i < 300; ++i) nested.insert(0, "Q(").append(")");
  REQUIRE_ERROR(found_includes(files, doubling + "#include Q(A40)"), limit, "steps to expand");
  REQUIRE_ERROR(found_includes(files, "#include " + nested), limit, "200 deep");
  CHECK(found_includes(files, "#ifdef cl_khr_fp64\n#include Q(40)\n#endif") == "40 ");
}

TEST_CASE("a saved copy holds the includes that have absolute paths") {
  const Scratch files;
  const auto a = files.write("lib/a.h", "#include \"b.h\"\n#include \"../up.h\"\n").string();
  const auto b = files.write("lib/b.h", "int b;\n").string();
  files.write("up.h", "int up;\n");
  const auto source = Source::from_text("#include S(" + b + ")\n#include <" + a + ">\n", {"-DS(x)=#x"});
  CHECK(files_in(source) == 4);
  std::filesystem::remove_all(files.root / "lib");
  std::filesystem::remove(files.root / "up.h");
  CHECK(source.save_copy(files.root / "saved").digest() == source.digest());
}

TEST_CASE("a source past the limits, or malformed, is refused") {
  const Scratch files;
  REQUIRE_ERROR(Source::from_file("/dev/zero"), limit, "8.0 MiB");
  for (int i = 0; i <= max_source_files; ++i)
    files.write(std::to_string(i), "#include \"" + std::to_string(i + 1) + "\"\n");
  REQUIRE_ERROR(Source::from_file(files.root / "0"), limit, "1000 files");

  auto forged = Source::from_text("x").state().bundle;
  forged.add_options("-I/etc");
  REQUIRE_ERROR(check_source(forged), bad_input, "canonical");
  forged.mutable_files(0)->add_includes()->set_file(1);
  REQUIRE_ERROR(check_source(forged), bad_input, "lacks its include");
}

TEST_CASE("a saved copy has the digest of the original") {
  const Scratch files;
  files.write("lib/a.h", "#include \"sub/b.h\"\n");
  files.write("lib/sub/b.h", "int b;\n");
  files.write("up.h", "int up;\n");
  const std::vector<std::string> options{"-I", files.root / "lib", "-DN=a b"};

  const auto climbing = Source::from_text("#include <../up.h>\n", options);
  CHECK(climbing.save_copy(files.root / "saved").digest() == climbing.digest());

  const auto source = Source::from_text("#include <a.h>\n", options);
  std::filesystem::remove_all(files.root / "lib");
  const auto copy = source.save_copy(files.root / "saved");
  const auto folder = (files.root / "saved" / short_digest(source.digest())).string();
  CHECK(copy.digest() == source.digest());
  CHECK(copy.state().allow_hint == folder + "/program.cl -D 'N=a b' -I " + folder + "/include");
}

TEST_CASE("a linked source's digest covers each unit, and survives its bytes and a link file") {
  const Scratch files;
  const auto unit = [](const std::string& header, const std::string& option) {
    return Source::from_text("#include \"lib/a.h\"\n", {option},
                             {{"lib/a.h", "#include \"b.h\"\n"}, {"lib/b.h", header}});
  };
  const auto first = unit("int a;", "-DN=a b");
  const auto linked = Source::link({first, unit("int b;", "-DN=2")});
  CHECK(Source::link({first}).digest() == first.digest());
  CHECK(linked.digest() != first.digest());
  CHECK(linked.digest() != Source::link({first, unit("int c;", "-DN=2")}).digest());
  CHECK(linked.digest() != Source::link({first, unit("int b;", "-DN=3")}).digest());
  CHECK(Source::link({linked, first}).digest() == Source::link({first, unit("int b;", "-DN=2"), first}).digest());

  const auto copy = Source::from_bytes(linked.to_bytes()).save_copy(files.root / "saved");
  CHECK(copy.digest() == linked.digest());
  CHECK(copy.state().allow_hint == files.root / "saved" / short_digest(linked.digest()) / "program.cllink");
  REQUIRE_ERROR(Source::from_file(files.write("a.cllink", "-DN=1\nk.cl\n")), bad_input, "before the first unit");
  REQUIRE_ERROR(Source::from_file(files.write("b.cllink", "\n")), bad_input, "no unit");

  auto nested = linked.state().bundle;
  *nested.mutable_linked(0)->add_linked() = first.state().bundle;
  REQUIRE_ERROR(Source::from_bytes(nested.SerializeAsString()), bad_input, "units of its own");
}

}  // namespace clpool
