#include "worker/compiler/rewrite/entry.hpp"

#include <fmt/format.h>

#include <bit>

#include "common/kernel/obstacle.hpp"
#include "worker/compiler/frontend/syntax.hpp"
#include "worker/compiler/rewrite/form.hpp"
#include "worker/compiler/signature.hpp"
#include "worker/launch_abi.hpp"

namespace clpool {

using namespace clang;

namespace {

/// Past this, one loop over the items serves all barriers, as a loop for each can grow with the square of their number.
constexpr std::uint64_t most_item_loops = 64;

class EntryWriter {
 public:
  EntryWriter(Unit& unit, const FunctionDecl& function, const wire::Kernel& kernel)
      : unit_(unit),
        types_(unit.types),
        device_(unit.device),
        function_(function),
        body_(unit.function(function)),
        kernel_(kernel) {
    for (const FunctionDecl* reached : reachable_from(function_)) {
      const WrittenFunction& written = unit_.function(*reached);
      objects_.insert(written.objects.begin(), written.objects.end());
      saved_.insert(saved_.end(), written.saved.begin(), written.saved.end());
      for (const auto& [space, bytes] : written.spare_bytes) spare_bytes_[space] = std::max(spare_bytes_[space], bytes);
    }
  }

  std::string write(int index) {
    const std::string name = entry_name(index);
    launch_bytes_ = sizeof(LaunchHeader) + llvm::count_if(kernel_.parameters(), has_window) * sizeof(PointerWindow);
    for (const ParmVarDecl* parameter : function_.parameters()) {
      const std::string given = fmt::format("p{}", parameter->getFunctionScopeIndex());
      const QualType type = parameter->getType();
      if (is_handle(type)) {
        add_handle(*parameter, given);
        continue;
      }
      const std::string argument = type->isPointerType() ? add_pointer(*parameter, given) : add_value(type, given);
      setup_ += fmt::format("  {} {}_argument = {};\n", types_.value(type), given, argument);
      arguments_ += fmt::format(", {}_argument", given);
    }
    for (const FunctionDecl* reached : reachable_from(function_))
      for (const VarDecl* variable : variables_of(*reached)) add_if_local(*variable);
    for (const Object& object : objects_) describe(object, std::to_string(object.size));
    for (const auto& [count, stores] : wide_stores_)
      clearing_ += fmt::format("  CLP_SHARED_FOR(i, {}) {{{} }}\n", count, stores);
    if (!clearing_.empty() && !kernel_.item_loops()) clearing_ += "  barrier(CLK_LOCAL_MEM_FENCE);\n";
    for (const auto& [space, bytes] : spare_bytes_) add_spare(name, space, bytes);
    for (const SavedVariable& variable : saved_) add_saved(variable);
    const std::string run = kernel_.item_loops() ? item_loops() : one_item();

    const std::string group =
        kernel_.item_loops() ? "1, 1, 1" : fmt::to_string(fmt::join(kernel_.required_group(), ", "));
    return fmt::format(
        R"(
{tables}typedef struct {{ clp_header grid;{windows} }} {name}_launch;
{group}__kernel void {name}({parameters}__global clp_fault_record* restrict records, {launch}) {{
{memory}  clp_item state;
  clp_item* item = &state;
  state.grid = {launched}grid;
  state.spare_global = (__global char*)records;
  state.fault = state.fault_at_low = state.fault_at_high = 0;
  state.looped = {looped};
  state.id[0] = state.id[1] = state.id[2] = state.index = 0;
{setup}{clearing}{run}{cut}  if ({faultless} || state.fault == 0) return;
  ulong size = 0, element = 1;
{descriptions}  clp_report(item, records + state.grid.record, size, element);
}}
)",
        fmt::arg("name", name), fmt::arg("tables", tables_),
        fmt::arg("faultless", uses_images(kernel_) ? "false" : "CLP_PROVED"),
        fmt::arg("windows", windows_ > 0 ? fmt::format(" clp_window windows[{}];", windows_) : ""),
        fmt::arg("group", group.empty() ? "" : fmt::format("__attribute__((reqd_work_group_size({}))) ", group)),
        fmt::arg("launch", kernel_.arguments_in_buffer()
                               ? fmt::format("__global const {}_launch* restrict launch", name)
                               : name + "_launch launch"),
        fmt::arg("launched", launched()), fmt::arg("looped", kernel_.item_loops()),
        fmt::arg("cut", device_.cuts_loops()
                            ? "  if (records) clp_report_cut_loops(item, records + state.grid.record);\n"
                            : ""),
        fmt::arg("parameters", parameters_), fmt::arg("memory", memory_), fmt::arg("setup", setup_),
        fmt::arg("clearing", clearing_), fmt::arg("run", run), fmt::arg("descriptions", descriptions_));
  }

 private:
  // A kernel that needs whole groups gets them, and a barrier is cheaper where no item can have returned before it.
  std::string one_item() const {
    return fmt::format("{}  {}(item{});\n", kernel_.needs_whole_groups() ? "" : "  if (!clp_in_piece(item)) return;\n",
                       body_.name, arguments_);
  }

  std::string item_loops() {
    for (int d = 0; d < kernel_.required_group_size(); ++d)
      setup_ += fmt::format("  state.grid.group_size[{}] = {};\n", d, kernel_.required_group(d));
    std::string text = "  clp_turn turn;\n  turn.from = 0;\n  clp_whole_turn(item, &turn);\n";
    if (!unit_.is_resumable(function_))
      return text + fmt::format("  CLP_TAKE_TURN(if (clp_in_piece(item)) {}(item{}))\n", body_.name, arguments_);

    memory_ += fmt::format("  uint stops[{}];\n", kernel_.max_group_items());
    const auto turn = [&](const std::string& from) {
      return fmt::format("CLP_TAKE_TURN(stops[state.index] = {}(item, {}{}))", body_.name, from, arguments_);
    };
    std::string turns = turn("turn.from & ~CLP_AT_BARRIER");
    if (body_.barriers <= most_item_loops) {
      // With a constant for where it starts, each loop has only the code as far as the next barriers.
      turns = "switch (turn.from & ~CLP_AT_BARRIER) {\n";
      for (std::uint64_t from = 0; from <= body_.barriers; ++from)
        turns += fmt::format("    case {}: {} break;\n", from, turn(std::to_string(from)));
      turns += "  }";
    }
    return text + fmt::format("  do {} while (clp_next_turn(item, &turn, stops));\n", turns);
  }

  const char* launched() const { return kernel_.arguments_in_buffer() ? "launch->" : "launch."; }

  void add_saved(const SavedVariable& variable) {
    const auto& [slot, stride, alignment, type] = variable;
    // A cache line between the arrays keeps them out of one another's cache sets.
    const std::string declaration = kernel_.item_loops()
                                        ? fmt::format("char saved{}[{}]", slot, kernel_.max_group_items() * stride + 64)
                                        : fmt::format("{} saved{}", type, slot);
    memory_ += fmt::format("  {} __attribute__((aligned({})));\n", declaration, alignment);
    setup_ += fmt::format("  state.saved[{0}] = (__private char*)&saved{0};\n", slot);
  }

  void add_spare(const std::string& entry, LangAS space, std::uint64_t bytes) {
    std::string name = fmt::format("{}_spare_{}", entry, space_name(space));
    const std::string array =
        fmt::format("__{} char {}[{}] __attribute__((aligned({})))", space_name(space), name, bytes,
                    std::min<std::uint64_t>(std::bit_ceil(bytes), FaultRecord::spare_alignment));
    if (space == LangAS::opencl_global) {
      unit_.require_spare_bytes(bytes);
      name = fmt::format("(__global char*)records + {}", FaultRecord::spare_offset);
    } else if (space == LangAS::opencl_local && kernel_.item_loops() && !unit_.interpreted) {
      // The kernel may need all of the device's local memory, which to a CPU is like any other.
      memory_ +=
          fmt::format("  char {}[{}] __attribute__((aligned({})));\n", name, bytes, FaultRecord::spare_alignment);
      name = "(__local char*)(size_t)" + name;
    } else if (space == LangAS::opencl_constant) {
      tables_ += array + " = {0};\n";
    } else {
      memory_ += "  " + array + ";\n";
    }
    setup_ += fmt::format("  state.spare_{} = {};\n", space_name(space), name);
  }

  std::string add_value(QualType type, std::string name) {
    if (kernel_.arguments_in_buffer()) {
      launch_bytes_ = llvm::alignTo(launch_bytes_, value_alignment);
      name =
          fmt::format("(*(__global const {}*)((__global const char*)launch + {}))", types_.stored(type), launch_bytes_);
      launch_bytes_ += std::max<std::uint64_t>(types_.size(type), 1);
    } else {
      parameters_ += fmt::format("{} {}, ", types_.stored(type), name);
    }
    return types_.canonical(type, TypeTable::from_stored(type, name));
  }

  void add_handle(const ParmVarDecl& parameter, const std::string& name) {
    const std::string window = fmt::format("{}windows[{}]", launched(), windows_++);
    parameters_ += fmt::format("{} {}, ", TypeTable::handle(parameter.getType()), name);
    arguments_ += fmt::format(", {0}, {0}_is", name);
    if (parameter.getType()->isSamplerT()) {
      setup_ += fmt::format("  const uint {}_is = {}.offset;\n", name, window);
      return;
    }
    const Object object = unit_.object(parameter.getLocation(), parameter.getName().str(), 0, 0);
    setup_ += fmt::format("  const clp_image {0}_is = clp_image_of({1}.offset, {1}.length, {1}.begin, {1}.end, {2});\n",
                          name, window, object.id);
    describe(object, fmt::format("clp_faulted_extent(item, {}_is)", name));
  }

  std::string add_pointer(const ParmVarDecl& parameter, const std::string& name) {
    const QualType element = element_type(unit_.context, parameter.getType());
    const LangAS space = address_space(unit_.context, element);
    const std::string window = fmt::format("{}windows[{}]", launched(), windows_++);
    const std::string start = fmt::format("(__{} char*){}", space_name(space), name);
    const bool local = space == LangAS::opencl_local;
    parameters_ += fmt::format("__{} {}*{} {}, ", space_name(space), local ? aligned_word(element) : "char",
                               parameter.getType().isRestrictQualified() ? " CLP_RESTRICT" : "", name);
    if (local) clearing_ += fmt::format("  clp_clear(item, {}, {}.length);\n", start, window);
    std::string base = local ? start : fmt::format("{} + CLP_OFFSET({})", start, window);
    if (!unit_.checked) return base;
    const Object object =
        unit_.object(parameter.getLocation(), parameter.getName().str(), 0, types_.size(element, space));
    describe(object, window + ".length");
    // A range starts at an aligned element. Saying so lets the driver drop the alignment checks that cannot fail.
    const std::uint64_t alignment =
        element->isIncompleteType() ? 1 : unit_.context.getTypeAlignInChars(element).getQuantity();
    const std::string skew = local ? "0" : fmt::format("(uint)CLP_OFFSET({}) & -{}u", window, alignment);
    return fmt::format("{0}_resident({0}_to({1}, {2}.length, {3}, {4}), {2}.begin, {2}.end)", types_.pointer(space),
                       base, window, object.id, skew);
  }

  /// Drivers align a local parameter as its type asks.
  std::string aligned_word(QualType element) const {
    const std::uint64_t alignment = unit_.object_alignment(element, LangAS::opencl_local);
    return alignment <= 4 ? "uint" : alignment <= 64 ? fmt::format("uint{}", alignment / 4) : "ulong16";
  }

  void add_if_local(const VarDecl& variable) {
    const QualType type = variable.getType();
    if (address_space(unit_.context, type) != LangAS::opencl_local || !variable.isReferenced()) return;
    const std::size_t slot = unit_.local_slot(variable);
    const std::uint64_t size = types_.size(type);
    const bool wide = size % 16 == 0 && size > 16;
    memory_ += fmt::format("  {} __local shared{} __attribute__((aligned({})));\n", types_.stored(type), slot,
                           std::max<std::uint64_t>(unit_.object_alignment(type, LangAS::opencl_local), wide ? 16 : 4));
    clearing_ += fmt::format("  state.locals[{0}] = (__local char*)&shared{0};\n", slot);
    if (wide)
      wide_stores_[size / 16] += fmt::format(" ((__local clp_wide_word*)&shared{})[i] = 0;", slot);
    else
      clearing_ += fmt::format("  clp_clear(item, state.locals[{}], {});\n", slot, size);
  }

  void describe(const Object& object, const std::string& size) {
    descriptions_ += fmt::format("  if (clp_faulted_object(item) == {}) size = {}, element = {};\n", object.id, size,
                                 object.element_size);
  }

  Unit& unit_;
  TypeTable& types_;
  const wire::Device& device_;
  const FunctionDecl& function_;
  const WrittenFunction& body_;
  const wire::Kernel& kernel_;

  // Of all the functions that the kernel reaches.
  std::set<Object> objects_;
  std::vector<SavedVariable> saved_;
  std::map<LangAS, std::uint64_t> spare_bytes_;

  int windows_ = 0;
  std::uint64_t launch_bytes_ = 0;
  std::string tables_;
  std::string parameters_;
  std::string memory_;
  std::string setup_;
  std::string arguments_;
  std::string clearing_;
  std::map<std::uint64_t, std::string> wide_stores_;  ///< By length, so that like arrays share one loop.
  std::string descriptions_;
};

}  // namespace

std::string write_entry(Unit& unit, const FunctionDecl& function, int index, wire::Kernel& kernel) {
  try {
    choose_form(unit, function, kernel);
    return kernel.obstacle().empty() ? EntryWriter(unit, function, kernel).write(index) : "";
  } catch (const TypeTable::Unsupported& unsupported) {
    refuse_at(unit.context, function.getLocation(), unsupported.message());
  }
}

}  // namespace clpool
