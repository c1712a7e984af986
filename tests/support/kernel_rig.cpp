#include "tests/support/kernel_rig.hpp"

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <fmt/format.h>

#include <CL/opencl.hpp>
#include <algorithm>
#include <sstream>

#include "common/base/fail.hpp"
#include "common/base/process.hpp"
#include "common/transport/frame.hpp"

namespace clpool::test {
namespace {

cl::Device rig_device() {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  for (const cl_device_type type : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
    for (const auto& platform : platforms) {
      cl_device_id id = nullptr;
      if (clGetDeviceIDs(platform(), type, 1, &id, nullptr) == CL_SUCCESS) return cl::Device(id);
    }
  }
  fail(ErrorKind::no_device, "this machine has no OpenCL device");
}

struct Rig {
  cl::Device device = rig_device();
  cl::Context context{device};
  cl::CommandQueue queue{context, device, CL_QUEUE_PROFILING_ENABLE};
};

// Never destroyed, as the driver may unload first.
Rig& rig() {
  static Rig& only = *new Rig;
  return only;
}

cl::Buffer upload(std::string bytes) {
  return {rig().context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, bytes.size(), bytes.data()};
}

std::string download(const cl::Buffer& buffer) {
  std::string bytes(buffer.getInfo<CL_MEM_SIZE>(), '\0');
  rig().queue.enqueueReadBuffer(buffer, CL_TRUE, 0, bytes.size(), bytes.data());
  return bytes;
}

cl::NDRange nd_range(const Size3& size, std::uint32_t dimensions) {
  if (dimensions == 1) return {size[0]};
  return dimensions == 2 ? cl::NDRange(size[0], size[1]) : cl::NDRange(size[0], size[1], size[2]);
}

}  // namespace

wire::CompileRequest compile_request(const std::string& text, const std::vector<std::string>& options) {
  wire::CompileRequest request;
  request.mutable_source()->set_name("test.cl");
  request.mutable_source()->add_files()->set_text(text);
  for (const auto& option : options) request.mutable_source()->add_options(option);
  wire::Device& device = *request.mutable_device();
  device.set_name(rig().device.getInfo<CL_DEVICE_NAME>());
  device.set_platform(cl::Platform(rig().device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_NAME>());
  device.set_vendor(rig().device.getInfo<CL_DEVICE_VENDOR>());
  device.set_kind(rig().device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_GPU ? wire::Device::GPU : wire::Device::CPU);
  // As the gate chooses.
  if (device.kind() == wire::Device::CPU && !device.name().starts_with("llvmpipe"))
    device.set_group_form(wire::Device::ITEM_LOOPS);
  device.set_max_group_items(rig().device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>());
  device.set_address_bits(rig().device.getInfo<CL_DEVICE_ADDRESS_BITS>());
  std::istringstream extensions(rig().device.getInfo<CL_DEVICE_EXTENSIONS>());
  for (std::string extension; extensions >> extension;) {
    device.add_extensions(extension);
    if (extension == "cl_khr_fp64") device.set_fp64(true);
    if (extension == "cl_khr_fp16") device.set_fp16(true);
  }
  return request;
}

wire::CompiledProgram compile_program(const wire::CompileRequest& request, bool whole) {
  const Process compiler(helper_program("clpool-compiler"), {});
  send_message(compiler.channel(), request, never);
  wire::CompileReply reply;
  receive_message(compiler.channel(), reply, never);
  if (reply.has_failure()) throw from_wire(reply.failure());
  for (const auto& kernel : reply.program().kernels())
    if (kernel.refused() && whole) throw Error(ErrorKind::build_failed, kernel.obstacle());
  return reply.program();
}

struct BuiltProgram::Handle {
  cl::Program program;
};

BuiltProgram::BuiltProgram(wire::CompiledProgram program, const std::string& variant)
    : compiled_(std::move(program)), handle_(new Handle{cl::Program(rig().context, compiled_.text())}) {
  guarded_ = variant.find(option_no_offsets) == std::string::npos;
  const bool strict = variant.find(option_strict) != std::string::npos;
  try {
    handle_->program.build((compiled_.options() + (strict ? "" : compiled_.relaxed_options()) + variant).c_str());
  } catch (const cl::BuildError& error) {
    fail(ErrorKind::build_failed, "{}\nin:\n{}", error.getBuildLog().at(0).second, compiled_.text());
  }
}

BuiltProgram::BuiltProgram(wire::CompiledProgram program, const wire::Source& original)
    : compiled_(std::move(program)),
      handle_(new Handle{cl::Program(rig().context, original.files(0).text())}),
      rewritten_(false),
      guarded_(false) {
  handle_->program.build(fmt::format("-w {}", fmt::join(original.options(), " ")).c_str());
}

BuiltProgram::~BuiltProgram() = default;

RunResult BuiltProgram::run(const std::string& name, const GridShape& grid, std::vector<Bytes> arguments,
                            int times) const {
  const auto described = std::find_if(compiled_.kernels().begin(), compiled_.kernels().end(),
                                      [&](const auto& kernel) { return kernel.name() == name; });
  cl::Kernel kernel(handle_->program,
                    (rewritten_ ? entry_name(described - compiled_.kernels().begin()) : name).c_str());
  LaunchHeader header{
      .global_size = grid.size, .global_offset = grid.offset, .first_id = grid.offset, .items = grid.size};
  Size3 group{};
  Size3 rounded{};
  for (std::size_t d = 0; d < 3; ++d) {
    group[d] = std::max<std::uint64_t>(grid.group[d], 1);
    header.group_count[d] = (grid.size[d] + group[d] - 1) / group[d];
    rounded[d] = header.group_count[d] * group[d];
    if (rounded[d] != grid.size[d]) header.ragged = 1;
  }
  header.group_size = group;
  if (rewritten_ && described->item_loops()) {
    rounded = header.group_count;
    group = {1, 1, 1};
  }

  const std::string guard(guarded_ ? 256 : 0, '\xa5');
  std::string launch = Bytes(std::vector{header}).bytes;
  std::vector<cl::Buffer> buffers(arguments.size());
  for (int index = 0; index < described->parameters_size(); ++index) {
    const std::string& bytes = arguments.at(index).bytes;
    const auto space = described->parameters(index).space();
    if (space == wire::Parameter::VALUE) {
      kernel.setArg(index, bytes.size(), bytes.data());
      continue;
    }
    const bool guarded = space != wire::Parameter::LOCAL && !bytes.empty();
    if (guarded) buffers[index] = upload(fmt::format("{0}{1}{0}", guard, bytes));
    if (space == wire::Parameter::LOCAL)
      kernel.setArg(index, cl::Local(bytes.size()));
    else
      kernel.setArg(index, buffers[index]);
    launch += Bytes(std::vector{PointerWindow{guarded ? guard.size() : 0, bytes.size()}}).bytes;
  }
  const cl::Buffer fault = upload(std::string(FaultRecord::spare_offset + compiled_.spare_bytes(), '\0'));
  if (rewritten_) {
    kernel.setArg(described->parameters_size(), fault);
    kernel.setArg(described->parameters_size() + 1, launch.size(), launch.data());
  }
  cl_ulong nanoseconds = CL_ULONG_MAX;
  for (int time = 0; time < times; ++time) {
    cl::Event done;
    rig().queue.enqueueNDRangeKernel(kernel, cl::NullRange, nd_range(rounded, grid.dimensions),
                                     nd_range(group, grid.dimensions), nullptr, &done);
    done.wait();
    nanoseconds = std::min(nanoseconds, done.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                                            done.getProfilingInfo<CL_PROFILING_COMMAND_START>());
  }

  for (std::size_t index = 0; index < buffers.size(); ++index) {
    if (buffers[index]() == nullptr) continue;
    const std::string bytes = download(buffers[index]);
    if (!bytes.starts_with(guard) || !bytes.ends_with(guard))
      fail(ErrorKind::internal, "{} wrote outside argument {}", name, index);
    arguments[index].bytes = bytes.substr(guard.size(), bytes.size() - 2 * guard.size());
  }
  FaultRecord record{};
  rig().queue.enqueueReadBuffer(fault, CL_TRUE, 0, sizeof record, &record);
  return {std::move(arguments), record.claimed != 0 ? std::optional(record) : std::nullopt,
          static_cast<double>(nanoseconds) * 1e-9};
}

}  // namespace clpool::test
