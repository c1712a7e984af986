// Images and samplers. No variable can hold one, so each is a parameter, or a sampler's constant. The driver's handle
// always travels with what the checks need to know of it: a `clp_image`, or the sampler's flags.

#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/function_writer.hpp"
#include "worker/compiler/signature.hpp"
#include "worker/launch_abi.hpp"

namespace clpool {

using namespace clang;

namespace {

/// Without an array's layers.
unsigned sampled_dimensions(wire::ImageType type) {
  return type == wire::IMAGE_3D ? 3 : type == wire::IMAGE_2D || type == wire::IMAGE_2D_ARRAY ? 2 : 1;
}

std::string spelled(Sampler sampler) {
  constexpr std::array modes{"NONE", "CLAMP_TO_EDGE", "CLAMP", "REPEAT", "MIRRORED_REPEAT"};
  return fmt::format("CLK_NORMALIZED_COORDS_{} | CLK_ADDRESS_{} | CLK_FILTER_{}", sampler.normalized ? "TRUE" : "FALSE",
                     modes.at(static_cast<std::size_t>(sampler.addressing) / 2),
                     sampler.filter == Filter::linear ? "LINEAR" : "NEAREST");
}

/// A pattern for the answer, from the `clp_image` in {0}.
const char* image_query(StringRef name, wire::ImageType type) {
  if (name == "get_image_width") return "{0}.size.x";
  if (name == "get_image_height") return "{0}.size.y";
  if (name == "get_image_depth") return "{0}.size.z";
  if (name == "get_image_dim") return type == wire::IMAGE_3D ? "((int4)({0}.size.xyz, 0))" : "{0}.size.xy";
  if (name == "get_image_array_size")
    return type == wire::IMAGE_1D_ARRAY ? "((size_t){0}.size.y)" : "((size_t){0}.size.z)";
  if (name == "get_image_channel_order") return "((int){0}.order)";
  return name == "get_image_channel_data_type" ? "((int){0}.type)" : nullptr;
}

}  // namespace

FunctionWriter::Handle FunctionWriter::handle(const Expr* expression) {
  constexpr int longest_chain = 256;  // A sampler can be its own initializer.
  const Expr& given = *expression;
  for (int step = 0; expression && step < longest_chain; ++step) {
    expression = expression->IgnoreParens();
    if (Expr::EvalResult known; expression->getType()->isIntegerType() && expression->EvaluateAsInt(known, context_)) {
      const Sampler wanted = Sampler::from_flags(static_cast<std::uint32_t>(known.Val.getInt().getExtValue()));
      const Sampler sampler = sampler_for_driver(wanted);
      const std::string name = fmt::format("{}sampler{}", types_.prefix(), sampler.flags());
      unit_.helper(name, fmt::format("__constant sampler_t {} = {};\n", name, spelled(sampler)));
      return {name, fmt::format("{}u", wanted.flags())};
    }
    if (!is_handle(expression->getType())) break;
    const VarDecl* named = variable_named(expression);
    if (isa_and_nonnull<ParmVarDecl>(named) && names_.contains(named)) return {names_[named], names_[named] + "_is"};
    const auto* conversion = dyn_cast<CastExpr>(expression);
    expression = named ? named->getAnyInitializer() : conversion ? conversion->getSubExpr() : nullptr;
  }
  refuse(given, "an image must be a parameter, and a sampler a parameter or a constant");
}

std::optional<std::string> FunctionWriter::image_call(const CallExpr& expression, StringRef name) {
  const wire::ImageType type = image_type_of(expression.getArg(0)->getType());
  if (type == wire::NOT_IMAGE) return {};
  const Handle image = handle(expression.getArg(0));
  if (const char* pattern = image_query(name, type)) return fmt::format(fmt::runtime(pattern), image.facts);
  const bool write = name.startswith("write_image");
  const bool sampled = expression.getNumArgs() > 1 && expression.getArg(1)->getType()->isSamplerT();
  if ((!write && !name.startswith("read_image")) || expression.getNumArgs() != (write || sampled ? 3 : 2)) return {};
  const Handle sampler = sampled ? handle(expression.getArg(1)) : Handle{"", "CLP_NO_SAMPLER"};

  Steps steps;
  const Expr* coordinates = expression.getArg(sampled ? 2 : 1);
  const unsigned lanes = lane_count(coordinates->getType());
  const std::string wide = types_.value(lane_type(coordinates->getType())) + "4";
  const char* padding = lanes == 1 ? ", 0, 0, 0" : lanes == 2 ? ", 0, 0" : ".xyz, 0";
  const std::string given = keep(coordinates, steps);
  const std::string at = keep(wide, fmt::format("({})({}{})", wide, given, padding), steps);
  const QualType data = write ? expression.getArg(2)->getType() : expression.getType();
  const std::string color = write ? ", " + types_.canonical(data, keep(expression.getArg(2), steps)) : "";
  const char* kind = lane_type(data)->isFloatingType()        ? "CLP_FLOATS"
                     : lane_type(data)->isSignedIntegerType() ? "CLP_INTS"
                                                              : "CLP_UINTS";
  const std::string check =
      fmt::format("clp_check_{}({}, {}, {}, {}, {}, &{}, {}u, {})", wide, item(), image.facts, kind, sampler.facts,
                  sampled_dimensions(type), at, unit_.site(expression.getExprLoc(), write, true),
                  unit_.device.kind() == wire::Device::GPU);
  const std::string access =
      fmt::format("{}({}, {}{}{}{}{})", name.str(), image.name, sampler.name, sampled ? ", " : "", at,
                  lanes == 1   ? fmt::format(".x + {}.first", image.facts)
                  : lanes == 2 ? ".xy"
                               : "",
                  color);
  return steps.then(fmt::format("({} ? {} : {})", check, write ? access : types_.canonical(data, access),
                                write ? "(void)0" : types_.zero(data)));
}

}  // namespace clpool
