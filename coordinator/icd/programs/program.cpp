#include "coordinator/icd/programs/program.hpp"

#include <clpool/obstacle.hpp>

#include "coordinator/icd/programs/options.hpp"

namespace clpool::icd {
namespace {

using BuildCallback = void(CL_CALLBACK*)(cl_program, void*);

/// The parameters that building, compiling and linking share.
struct BuildRequest {
  cl_uint device_count;
  const cl_device_id* devices;
  const char* options;
  BuildCallback callback;
  void* data;
  cl_int bad_options;
  cl_int failure;
};

std::shared_ptr<ProgramObject> new_program(Context& context, std::span<const cl_device_id> devices = {}) {
  auto program = std::make_shared<ProgramObject>();
  program->context = context.shared_from_this();
  for (cl_device_id device : devices) program->builds.push_back({&context.stream_of(device)});
  if (!devices.empty()) return program;
  for (const auto& stream : context.streams) program->builds.push_back({stream.get()});
  return program;
}

cl_program create_from_source(cl_context context, cl_uint count, const char** strings, const std::size_t* lengths) {
  const auto program = new_program(Context::from(context));
  require(count > 0 && strings != nullptr, CL_INVALID_VALUE);
  std::string& source = program->source.emplace();
  for (cl_uint i = 0; i < count; ++i) {
    require(strings[i] != nullptr, CL_INVALID_VALUE);
    // Programs often count the closing zero in a length.
    source.append(strings[i],
                  lengths != nullptr && lengths[i] > 0 ? ::strnlen(strings[i], lengths[i]) : std::strlen(strings[i]));
  }
  return program->hand_out();
}

cl_program create_from_binaries(cl_context handle, cl_uint count, const cl_device_id* devices,
                                const std::size_t* lengths, const unsigned char** binaries, cl_int* statuses) {
  Context& context = Context::from(handle);
  require(count > 0 && devices != nullptr && lengths != nullptr && binaries != nullptr, CL_INVALID_VALUE);
  const auto program = new_program(context, {devices, count});
  cl_int worst = CL_SUCCESS;
  for (cl_uint i = 0; i < count; ++i) {
    const auto* bytes = reinterpret_cast<const char*>(binaries[i]);
    cl_int status = CL_INVALID_VALUE;
    if (lengths[i] > 0 && bytes != nullptr)
      status = program->builds[i].load_binary({bytes, lengths[i]}, *context.reporter) ? CL_SUCCESS : CL_INVALID_BINARY;
    if (statuses != nullptr) statuses[i] = status;
    if (status != CL_SUCCESS) worst = status;
  }
  require(worst == CL_SUCCESS, worst);
  return program->hand_out();
}

std::span<const cl_device_id> named_devices(const BuildRequest& request) {
  require((request.device_count == 0) == (request.devices == nullptr), CL_INVALID_VALUE);
  require(request.callback != nullptr || request.data == nullptr, CL_INVALID_VALUE);
  return {request.devices, request.device_count};
}

std::vector<std::string> option_words_of(const BuildRequest& request) {
  return option_words(request.options != nullptr ? request.options : "");
}

/// Runs `step(build)` for each device of the request, and then the callback. Returns the call's status.
cl_int run_builds(ProgramObject& program, const BuildRequest& request, const std::vector<std::string>& options,
                  const std::function<void(Build&)>& step) {
  const auto kept = program.shared_from_this();
  const auto devices = named_devices(request);
  for (cl_device_id device : devices) program.build_for(device);
  require(program.kernel_objects == 0 && std::ranges::count(program.builds, CL_BUILD_IN_PROGRESS, &Build::status) == 0,
          CL_INVALID_OPERATION);
  cl_int status = CL_SUCCESS;
  for (Build& build : program.builds) {
    if (!devices.empty() && std::ranges::count(devices, &build.stream->device) == 0) continue;
    if (program.source) build = {build.stream};
    build.program.reset();
    build.status = CL_BUILD_IN_PROGRESS;
    build.options = request.options != nullptr ? request.options : "";
    cl_int if_failed = request.bad_options;
    try {
      check_options(options);
      if_failed = request.failure;
      step(build);
    } catch (const std::exception& error) {
      build.fail(error.what());
    }
    if (build.status != CL_BUILD_SUCCESS) status = if_failed;
  }
  if (request.callback != nullptr) call_back([kept, request] { request.callback(kept.get(), request.data); });
  return status;
}

void build_program(cl_program handle, cl_uint count, const cl_device_id* devices, const char* options,
                   BuildCallback callback, void* data) {
  ProgramObject& program = ProgramObject::from(handle);
  const BuildRequest request{
      count, devices, options, callback, data, CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE};
  const auto words = option_words_of(request);
  const cl_int status = run_builds(program, request, words, [&](Build& build) {
    build.resolve(program.source ? Source::from_text(*program.source, words) : build.compiled,
                  *program.context->reporter);
  });
  require(status == CL_SUCCESS, status);
}

void compile_program(cl_program handle, cl_uint count, const cl_device_id* devices, const char* options,
                     cl_uint header_count, const cl_program* headers, const char** names, BuildCallback callback,
                     void* data) {
  ProgramObject& program = ProgramObject::from(handle);
  require((header_count == 0) == (headers == nullptr) && (header_count == 0) == (names == nullptr), CL_INVALID_VALUE);
  require(program.source.has_value(), CL_INVALID_OPERATION);
  const BuildRequest request{
      count, devices, options, callback, data, CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE};
  const auto words = option_words_of(request);
  std::map<std::string, std::string> header_texts;
  for (cl_uint i = 0; i < header_count; ++i) {
    const auto& text = ProgramObject::from(headers[i]).source;
    require(text && names[i] != nullptr, CL_INVALID_VALUE);
    header_texts.emplace(names[i], *text);
  }
  const cl_int status = run_builds(program, request, words, [&](Build& build) {
    build.keep(Source::from_text(*program.source, words, header_texts), CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT);
  });
  require(status == CL_SUCCESS, status);
}

/// The inputs as they were compiled for one device. Either all of them were, or none.
std::vector<Source> compiled_for(const Stream* stream, std::span<const cl_program> inputs) {
  std::vector<Source> sources;
  for (cl_program input : inputs) {
    const auto& builds = ProgramObject::from(input).builds;
    const auto same = std::ranges::find(builds, stream, &Build::stream);
    if (same != builds.end() && same->compiled && same->type != CL_PROGRAM_BINARY_TYPE_EXECUTABLE)
      sources.push_back(*same->compiled);
  }
  require(sources.empty() || sources.size() == inputs.size(), CL_INVALID_OPERATION);
  return sources;
}

/// A build leaves a missing function to the kernels that call it, as it may be a vendor's built-in. A link must fail.
void require_definitions(Build& build) {
  if (!build.program) return;
  for (const Kernel& kernel : build.program->kernels) {
    const auto obstacle = obstacle_to(kernel);
    if (!obstacle || !std::string_view(obstacle->what()).contains("is declared but not defined")) continue;
    build = {.stream = build.stream, .options = build.options};
    return build.fail(obstacle->what());
  }
}

/// Unlike any other call it gives an object when it fails, for the log's sake.
cl_program CL_API_CALL link_program(cl_context context, cl_uint count, const cl_device_id* devices, const char* options,
                                    cl_uint input_count, const cl_program* inputs, BuildCallback callback, void* data,
                                    cl_int* status_out) {
  cl_program made = nullptr;
  const cl_int code = guarded([&] {
    BuildRequest request{count, devices, options, callback, data, CL_INVALID_LINKER_OPTIONS, CL_LINK_PROGRAM_FAILURE};
    const auto program = new_program(Context::from(context), named_devices(request));
    require(input_count > 0 && inputs != nullptr, CL_INVALID_VALUE);
    std::map<const Stream*, std::vector<Source>> units;
    for (const Build& build : program->builds) units[build.stream] = compiled_for(build.stream, {inputs, input_count});
    std::erase_if(program->builds, [&](const Build& build) { return units[build.stream].empty(); });
    require(!program->builds.empty(), CL_INVALID_OPERATION);
    request.device_count = 0;
    request.devices = nullptr;
    auto words = option_words_of(request);
    const bool library = std::erase(words, "-create-library") > 0;
    std::erase(words, "-enable-link-options");
    const cl_int status = run_builds(*program, request, words, [&](Build& build) {
      if (library) return build.keep(Source::link(units[build.stream]), CL_PROGRAM_BINARY_TYPE_LIBRARY);
      build.resolve(Source::link(units[build.stream], options_for_linked_units(words)), *program->context->reporter);
      require_definitions(build);
    });
    if (status != CL_INVALID_LINKER_OPTIONS) made = program->hand_out();
    require(status == CL_SUCCESS, status);
  });
  if (status_out != nullptr) *status_out = code;
  return made;
}

Info program_info(cl_program handle, cl_program_info query) {
  const ProgramObject& program = ProgramObject::from(handle);
  Info answer;
  switch (query) {
    case CL_PROGRAM_REFERENCE_COUNT:
      return program.reference_count();
    case CL_PROGRAM_CONTEXT:
      return info<cl_context>(program.context.get());
    case CL_PROGRAM_NUM_DEVICES:
      return info<cl_uint>(program.builds.size());
    case CL_PROGRAM_DEVICES:
      for (const Build& build : program.builds) answer += info<cl_device_id>(&build.stream->device);
      return answer;
    case CL_PROGRAM_SOURCE:
      return info_text(program.source.value_or(""));
    case CL_PROGRAM_IL:
      return answer;
    case CL_PROGRAM_BINARY_SIZES:
      for (const Build& build : program.builds) answer += info<std::size_t>(build.binary().size());
      return answer;
    case CL_PROGRAM_NUM_KERNELS:
      return info<std::size_t>(program.kernel_names().size());
    case CL_PROGRAM_KERNEL_NAMES:
      for (const std::string& name : program.kernel_names()) answer += (answer.empty() ? "" : ";") + name;
      return info_text(answer);
    case CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT:
    case CL_PROGRAM_SCOPE_GLOBAL_DTORS_PRESENT:
      return info<cl_bool>(CL_FALSE);
    default:
      throw Status{CL_INVALID_VALUE};
  }
}

/// The one query whose value is not overwritten, but points to where the answers go.
void get_binaries(cl_program handle, std::size_t room, void* value, std::size_t* size) {
  const auto& builds = ProgramObject::from(handle).builds;
  const std::size_t needed = builds.size() * sizeof(char*);
  require(value == nullptr || room >= needed, CL_INVALID_VALUE);
  for (std::size_t i = 0; value != nullptr && i < builds.size(); ++i) {
    if (char* target = static_cast<char**>(value)[i]) std::ranges::copy(builds[i].binary(), target);
  }
  if (size != nullptr) *size = needed;
}

Info build_info(cl_program handle, cl_device_id device, cl_program_build_info query) {
  const Build& build = ProgramObject::from(handle).build_for(device);
  switch (query) {
    case CL_PROGRAM_BUILD_STATUS:
      return info<cl_build_status>(build.status);
    case CL_PROGRAM_BUILD_OPTIONS:
      return info_text(build.options);
    case CL_PROGRAM_BUILD_LOG:
      return info_text(build.log);
    case CL_PROGRAM_BINARY_TYPE:
      return info<cl_program_binary_type>(build.type);
    case CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE:
      return info<std::size_t>(0);
    default:
      throw Status{CL_INVALID_VALUE};
  }
}

}  // namespace

Build& ProgramObject::build_for(cl_device_id device) {
  const auto found = std::ranges::find(builds, &context->stream_of(device), &Build::stream);
  require(found != builds.end(), CL_INVALID_DEVICE);
  return *found;
}

void ProgramObject::require_executable() const {
  require(std::ranges::any_of(builds, [](const Build& build) { return build.program.has_value(); }),
          CL_INVALID_PROGRAM_EXECUTABLE);
}

std::vector<std::string> ProgramObject::kernel_names() const {
  require_executable();
  std::vector<std::string> names;
  std::set<std::string_view> listed;
  for (const Build& build : builds) {
    if (!build.program) continue;
    for (const Kernel& kernel : build.program->kernels) {
      const std::string& name = kernel.signature().name;
      if (!obstacle_to(kernel) && listed.insert(name).second) names.push_back(name);
    }
  }
  return names;
}

void add_program_calls(cl_icd_dispatch& table) {
  table.clCreateProgramWithSource = Entry<create_from_source>::make;
  table.clCreateProgramWithBinary = Entry<create_from_binaries>::make;
  table.clRetainProgram = Entry<ProgramObject::retain>::act;
  table.clReleaseProgram = Entry<ProgramObject::release>::act;
  table.clBuildProgram = Entry<build_program>::act;
  table.clCompileProgram = Entry<compile_program>::act;
  table.clLinkProgram = link_program;
  table.clGetProgramBuildInfo = Entry<build_info>::query;
  table.clGetProgramInfo = [](cl_program program, cl_program_info query, std::size_t room, void* value,
                              std::size_t* size) {
    return query == CL_PROGRAM_BINARIES ? Entry<get_binaries>::act(program, room, value, size)
                                        : Entry<program_info>::query(program, query, room, value, size);
  };
}

}  // namespace clpool::icd
