#include "coordinator/cli/jobs/binding.hpp"

#include <algorithm>

#include "common/base/fail.hpp"
#include "common/base/text.hpp"
#include "coordinator/cli/arrays/pixels.hpp"
#include "coordinator/cli/jobs/buffer_types.hpp"
#include "coordinator/cli/jobs/site.hpp"
#include "coordinator/cli/jobs/words.hpp"

namespace clpool::cli {
namespace {

std::string sub_place(const std::string& place, std::string_view what, const std::string& name) {
  return fmt::format("{}{}{} \"{}\"", place, place.empty() ? "" : ": ", what, printable(name));
}

std::string file_place(const std::string& place, const std::filesystem::path& path) {
  return fmt::format("{} ({})", place, printable(path.string()));
}

bool takes_buffer(const Parameter& parameter) {
  return parameter.space == Space::global || parameter.space == Space::constant;
}

Shape shape_of_grid(const Sizes& sizes) { return {sizes.values.rend() - sizes.dimensions, sizes.values.rend()}; }

void check_launch_names(const Job::Launch& launch, const Signature& signature, const std::string& place) {
  for (const auto& given : launch.arguments) {
    if (given.optional || std::ranges::count(signature.parameters, given.name, &Parameter::name) != 0) continue;
    at_place(given.place, [&] {
      fail(ErrorKind::bad_argument, "{} has no parameter \"{}\"{}", to_string(signature), printable(given.name),
           suggestion(given.name, names_of(signature.parameters)));
    });
  }
  for (const auto& parameter : signature.parameters) {
    if (std::ranges::count(launch.arguments, parameter.name, &Job::Named::name) != 0) continue;
    at_place(place, [&] {
      fail(ErrorKind::bad_argument, "argument \"{}\" of {} is missing", parameter.name, to_string(signature));
    });
  }
}

/// Works in passes, because a buffer's size needs its type, and a grid or a range may need a buffer's size.
class Binder {
 public:
  Binder(const Job& job, std::span<const Signature> signatures) : job_(job), signatures_(signatures) {}

  BoundJob bind(const OpenInput& open) {
    for (const auto& buffer : job_.buffers) add_buffer(buffer.name, buffer.place);
    for (const auto& output : job_.outputs) {
      if (!types_.find(output.name)) add_buffer(output.name, output.place);
    }
    for (const auto& step : job_.steps) work_.steps.push_back(resolve(step));
    open_files(open);
    // Images come first, as a buffer may get its type from one.
    for (const bool images : {true, false}) {
      for (std::size_t i = 0; i < job_.buffers.size(); ++i) {
        const auto* const shape = std::get_if<Shape>(&job_.buffers[i].content);
        if (shape != nullptr && (as_image_[i] != nullptr) == images) make_zeros(i, *shape, true);
      }
    }
    for (std::size_t i = 0; i < job_.steps.size(); ++i) measure(job_.steps[i], work_.steps[i]);
    std::vector<BoundJob::Output> outputs;
    for (const auto& output : job_.outputs) {
      const auto buffer = work_.outputs.emplace_back(*types_.find(output.name));
      outputs.push_back({output.name, at_place(output.place, [&] { return require_form(buffer); }), output.path,
                         file_place(sub_place(output.place, "output", output.name), output.path)});
    }
    return {std::move(work_), std::move(arrays_), std::move(outputs)};
  }

 private:
  void add_buffer(const std::string& name, const std::string& place) {
    types_.add(name);
    work_.buffers.push_back({.name = name, .place = sub_place(place, "buffer", name)});
    arrays_.emplace_back();
    in_kernel_.push_back(false);
    as_image_.push_back(nullptr);
  }

  // Names and types.

  Work::Step resolve(const Job::Step& step) {
    Work::Step bound{.repeat = step.repeat};
    for (const auto& action : step.actions) {
      bound.actions.push_back(std::visit(
          [&](const auto& what) { return Work::Action{resolve(what, action.place), action.place}; }, action.what));
    }
    for (const auto& names : step.swaps) {
      const auto pair = bound.swaps.emplace_back(types_.require(names.first), types_.require(names.second));
      at_place(names.second.place, [&] { types_.join(pair.first, pair.second); });
    }
    return bound;
  }

  Work::Fill resolve(const Job::Fill& fill, const std::string& /*place*/) { return {{types_.require(fill.buffer)}}; }

  Work::Copy resolve(const Job::Copy& copy, const std::string& place) {
    const Work::Copy bound{{types_.require(copy.from)}, {types_.require(copy.to)}};
    at_place(place, [&] { types_.join(bound.from.buffer, bound.to.buffer); });
    return bound;
  }

  Work::Launch resolve(const Job::Launch& launch, const std::string& /*place*/) {
    const auto& signature = signatures_[launch.kernel];
    Work::Launch bound{launch.kernel, launch.grid};
    for (const auto& parameter : signature.parameters) {
      const auto given = std::ranges::find(launch.arguments, parameter.name, &Job::Named::name);
      at_place(sub_place(given->place, "argument", given->name), [&] {
        if (takes_buffer(parameter)) {
          bound.arguments.emplace_back(std::in_place_index<0>, buffer_argument(parameter, given->text));
        } else {
          bound.arguments.emplace_back(value_argument(parameter, given->text));
        }
      });
    }
    return bound;
  }

  std::size_t buffer_argument(const Parameter& parameter, const std::string& text) {
    const auto buffer = types_.find(text);
    if (!buffer) {
      const auto near = job_.from_file ? suggestion(text, types_.names()) : "";
      const char* const advice =
          job_.from_file ? "; name one from [buffers]" : "; give a .npy, .png or .bin file, or zeros:SHAPE";
      fail(ErrorKind::bad_argument, "{} needs a buffer, and \"{}\" is none{}", to_string(parameter), printable(text),
           near.empty() ? advice : near);
    }
    in_kernel_[*buffer] = true;
    if (parameter.image) {
      // One that only asks for the image's size says nothing of its pixels.
      if (as_image_[*buffer] == nullptr || !as_image_[*buffer]->type.scalar) as_image_[*buffer] = &parameter;
      return *buffer;
    }
    const bool is_void = is_opaque(parameter.type) && parameter.type.size == 1;
    if (!is_void) types_.use_as(*buffer, parameter.type);
    return *buffer;
  }

  Value value_argument(const Parameter& parameter, const std::string& text) const {
    constexpr std::string_view local_prefix = "local:";
    if (parameter.space == Space::local) {
      const auto size =
          text.starts_with(local_prefix) ? parse_sizes(text.substr(local_prefix.size()), 'x') : std::nullopt;
      if (!size) fail(ErrorKind::bad_argument, "{} needs a number of elements, as in local:256", to_string(parameter));
      return Local{product(*size)};
    }
    if (is_identifier(text) && types_.find(text)) {
      fail(ErrorKind::bad_argument, "{} takes a value, and not a buffer", to_string(parameter));
    }
    if (parameter.is_sampler) return parse_sampler(text);
    return RawValue{parse_value(parameter.type, text)};
  }

  // Contents.

  void open_files(const OpenInput& open) {
    for (std::size_t i = 0; i < job_.buffers.size(); ++i) {
      const auto* const path = std::get_if<std::filesystem::path>(&job_.buffers[i].content);
      if (path == nullptr) continue;
      auto& buffer = work_.buffers[i];
      buffer.place = file_place(buffer.place, *path);
      const auto input = arrays_[i].input =
          at_place(buffer.place, [&] { return open(*path, {types_.type_of(i), as_image_[i]}); });
      buffer.content = [input, place = buffer.place](std::uint64_t offset, std::uint64_t size) {
        return at_place(place, [&] { return lend_bytes(input, offset, size); });
      };
      at_place(buffer.place, [&] { set_form(i, input->form()); });
      types_.use_as(i, input->form().element);
    }
  }

  void make_zeros(std::size_t index, Shape shape, bool may_end_in_lanes, std::uint64_t channels = 1) {
    at_place(work_.buffers[index].place, [&] {
      if (as_image_[index] != nullptr) return make_image(index, shape, may_end_in_lanes, channels);
      const auto* const type = types_.type_of(index);
      if (type == nullptr && !in_kernel_[index]) {
        fail(ErrorKind::bad_argument,
             "no kernel uses it, so it has no type; pass it to a kernel, give it a file, or remove it");
      }
      const auto element = type != nullptr ? *type : own_type({});
      if (may_end_in_lanes && element.lanes > 1 && shape.size() > 1 && shape.back() == element.lanes) shape.pop_back();
      set_form(index, {element, shape, array_for(element, shape)});
    });
  }

  /// `channels` is for an image whose shape has no axis for them, and that shares no other buffer's type.
  void make_image(std::size_t index, Shape shape, bool may_end_in_channels, std::uint64_t channels) {
    const Parameter& image = *as_image_[index];
    const auto* const shared = types_.type_of(index);
    if (shared != nullptr && shared->scalar) channels = shared->lanes;
    if (may_end_in_channels && shape.size() > axes_of(*image.image)) {
      channels = channels_of(shape, *image.image);
      shape.pop_back();
    }
    const auto stored = shared != nullptr ? shared->scalar : image.type.scalar;
    const Type pixel = pixel_type(image, stored.value_or(Scalar::f32), channels);
    types_.use_as(index, pixel);
    set_form(index, {pixel, shape, array_for(pixel, shape)});
  }

  /// The most among its images that have a value.
  std::uint64_t channels_in(const Work::Launch& launch) const {
    std::uint64_t most = 0;
    for (const auto& argument : launch.arguments) {
      const auto* const buffer = std::get_if<std::size_t>(&argument);
      if (buffer != nullptr && work_.buffers[*buffer].image)
        most = std::max<std::uint64_t>(most, arrays_[*buffer].form.element.lanes);
    }
    return most > 0 ? most : 4;
  }

  void set_form(std::size_t index, BufferForm form) {
    if (as_image_[index] != nullptr) work_.buffers[index].image = image_shape(*as_image_[index], form);
    work_.buffers[index].size = form.bytes();
    work_.buffers[index].element_size = form.element.size;
    form.is_image = as_image_[index] != nullptr;
    arrays_[index].form = std::move(form);
  }

  bool has_form(std::size_t buffer) const { return arrays_[buffer].form.element.size != 0; }

  const BufferForm& require_form(std::size_t buffer) const {
    const auto& name = work_.buffers[buffer].name;
    if (!has_form(buffer)) {
      fail(ErrorKind::bad_argument, "output \"{}\" is given no value, and no kernel has written it{}", printable(name),
           suggestion(name, names_of(job_.buffers)));
    }
    return arrays_[buffer].form;
  }

  // Sizes.

  void measure(const Job::Step& step, Work::Step& bound) {
    for (std::size_t i = 0; i < step.actions.size(); ++i) {
      at_place(step.actions[i].place,
               [&] { std::visit([&](const auto& what) { measure(what, bound.actions[i]); }, step.actions[i].what); });
    }
    for (std::size_t i = 0; i < step.swaps.size(); ++i) {
      at_place(step.swaps[i].first.place, [&] {
        const auto first = require_form(bound.swaps[i].first).count();
        const auto second = require_form(bound.swaps[i].second).count();
        const auto& one = work_.buffers[bound.swaps[i].first];
        const auto& other = work_.buffers[bound.swaps[i].second];
        if (first == second && one.size == other.size && one.image == other.image) return;
        if (first == second) {
          const auto held = [](const Work::Buffer& buffer) {
            return buffer.image ? "an " + to_string(*buffer.image) : fmt::format("a buffer of {} bytes", buffer.size);
          };
          fail(ErrorKind::bad_argument, R"("{}" is {} and "{}" is {}, so they cannot swap)", printable(one.name),
               held(one), printable(other.name), held(other));
        }
        fail(ErrorKind::bad_argument, R"("{}" has {} elements and "{}" has {}, so they cannot swap)",
             printable(step.swaps[i].first.name), first, printable(step.swaps[i].second.name), second);
      });
    }
  }

  void measure(const Job::Launch& launch, Work::Action& action) {
    auto& bound = std::get<Work::Launch>(action.what);
    if (!launch.grid_from.empty()) bound.grid.global = grid_from(launch.grid_from);
    const auto& signature = signatures_[launch.kernel];
    // Parameters that read come first, so that another name for the same output cannot hide the read.
    for (const bool reading : {true, false}) {
      for (std::size_t i = 0; i < bound.arguments.size(); ++i) {
        const auto* const buffer = std::get_if<std::size_t>(&bound.arguments[i]);
        if (buffer == nullptr || has_form(*buffer) || signature.parameters[i].may_read != reading) continue;
        if (reading) {
          fail(ErrorKind::bad_argument,
               "{} may read \"{}\", so that output needs a value first: a file, or zeros:SHAPE", signature.name,
               signature.parameters[i].name);
        }
        make_zeros(*buffer, shape_of_grid(bound.grid.global), false, channels_in(bound));
      }
    }
  }

  Sizes grid_from(const std::string& text) const {
    constexpr std::string_view flat_suffix = ".size";
    const bool flat = text.ends_with(flat_suffix);
    const auto& form = require_form(types_.require({text.substr(0, text.size() - (flat ? flat_suffix.size() : 0))}));
    if (flat || form.shape.empty()) return form.count();
    if (form.shape.size() > 3) {
      fail(ErrorKind::bad_grid, "@{} has shape {}, and a grid has at most three sizes", printable(text),
           shape_text(form.shape));
    }
    return Sizes(Shape(form.shape.rbegin(), form.shape.rend()));
  }

  void measure(const Job::Fill& fill, Work::Action& action) const {
    auto& bound = std::get<Work::Fill>(action.what);
    bound.to = range(bound.to.buffer, fill.offset, fill.count);
    const auto& element = require_form(bound.to.buffer).element;
    bound.element = fill.value == "0" ? std::string(element.size, '\0') : parse_value(element, fill.value);
  }

  void measure(const Job::Copy& copy, Work::Action& action) const {
    auto& bound = std::get<Work::Copy>(action.what);
    bound.from = range(bound.from.buffer, copy.from_offset, copy.count);
    bound.to = range(bound.to.buffer, copy.to_offset, bound.from.size / require_form(bound.from.buffer).element.size);
  }

  Work::Range range(std::size_t buffer, std::uint64_t first, std::optional<std::uint64_t> wanted) const {
    const auto& form = require_form(buffer);
    const auto size = form.count();
    const auto count = wanted.value_or(first < size ? size - first : 1);
    if (first > size || count > size - first) {
      fail(ErrorKind::bad_range, "elements {}..{} of \"{}\" lie outside its {} elements", first, first + count,
           printable(work_.buffers[buffer].name), size);
    }
    return {buffer, first * form.element.size, count * form.element.size};
  }

  const Job& job_;
  std::span<const Signature> signatures_;
  BufferTypes types_;
  std::vector<bool> in_kernel_;
  std::vector<const Parameter*> as_image_;  ///< By buffer: an image parameter that it is given to, or null.
  Work work_;
  std::vector<BoundJob::Array> arrays_;
};

}  // namespace

std::uint64_t BoundJob::memory() const {
  std::uint64_t total = 0;
  for (const auto& buffer : work.buffers) total += buffer.size;
  return total;
}

void BoundJob::require_unchanged_inputs() const {
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const auto& input = arrays[i].input;
    if (input) at_place(work.buffers[i].place, [&] { input->file().require_unchanged(); });
  }
}

void BoundJob::blame_changed_inputs(const std::function<void()>& run) const {
  try {
    run();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::cancelled) require_unchanged_inputs();
    throw;
  }
}

void check_names(const Job& job, std::span<const Signature> signatures) {
  for (const auto& step : job.steps) {
    for (const auto& action : step.actions) {
      const auto* const launch = std::get_if<Job::Launch>(&action.what);
      if (launch != nullptr) check_launch_names(*launch, signatures[launch->kernel], action.place);
    }
  }
}

BoundJob bind_job(const Job& job, std::span<const Signature> signatures, const JobOptions& options,
                  const OpenInput& open) {
  check_names(job, signatures);
  auto bound = Binder(job, signatures).bind([&](const std::filesystem::path& path, Wanted wanted) {
    return open ? open(path, wanted) : std::make_shared<const Input>(path, wanted, options.cast);
  });
  bound.work.needs = needs_of(job, options);
  bound.work.options = options.dispatch;
  bound.work.timed = options.timed;
  return bound;
}

}  // namespace clpool::cli
