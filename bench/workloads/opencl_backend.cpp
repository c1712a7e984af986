#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>

#include "bench/workloads/backend.hpp"

namespace clpool::bench {
namespace {

cl::Device first_device() {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  for (const cl_device_type type : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
    for (const auto& platform : platforms) {
      cl_device_id device = nullptr;
      if (clGetDeviceIDs(platform(), type, 1, &device, nullptr) == CL_SUCCESS) return cl::Device(device);
    }
  }
  throw std::runtime_error("there is no OpenCL device");
}

class OpenclBackend : public Backend {
 public:
  std::string device_name() override { return device_.getInfo<CL_DEVICE_NAME>(); }

  void prepare_saxpy(float a, std::span<const float> x, std::span<const float> y, std::span<float> out) override {
    if (saxpy_() == nullptr) saxpy_ = build("saxpy");
    for (cl_uint i = 0; i < buffers_.size(); ++i)
      saxpy_.setArg(i, buffers_.at(i) = cl::Buffer(context_, CL_MEM_READ_WRITE, x.size_bytes()));
    saxpy_.setArg(3, a);
    x_ = x;
    y_ = y;
    out_ = out;
  }

  void launch() override { queue_.enqueueNDRangeKernel(saxpy_, cl::NullRange, x_.size()); }

  void job(bool wait) override {
    queue_.enqueueWriteBuffer(buffers_[0], CL_FALSE, 0, x_.size_bytes(), x_.data());
    queue_.enqueueWriteBuffer(buffers_[1], CL_FALSE, 0, y_.size_bytes(), y_.data());
    launch();
    queue_.enqueueReadBuffer(buffers_[2], wait ? CL_TRUE : CL_FALSE, 0, out_.size_bytes(), out_.data());
  }

  void finish() override { queue_.finish(); }

  void prepare_jacobi(std::span<const float> grid, int n) override {
    jacobi_ = build("jacobi");
    jacobi_.setArg(2, n);
    side_ = static_cast<std::size_t>(n);
    for (auto& buffer : grids_) buffer = cl::Buffer(context_, CL_MEM_READ_WRITE, grid.size_bytes());
    queue_.enqueueWriteBuffer(grids_[0], CL_TRUE, 0, grid.size_bytes(), grid.data());
  }

  void run_jacobi(int steps) override {
    for (int step = 0; step < steps; ++step) {
      jacobi_.setArg(0, grids_.at(step % 2));
      jacobi_.setArg(1, grids_.at(1 - step % 2));
      queue_.enqueueNDRangeKernel(jacobi_, cl::NullRange, {side_, side_});
    }
    finish();
  }

  void read_jacobi(std::span<float> grid) override {
    queue_.enqueueReadBuffer(grids_[0], CL_TRUE, 0, grid.size_bytes(), grid.data());
  }

 private:
  cl::Kernel build(const std::string& name) {
    const cl::Program program(context_, kernel_text(name));
    program.build(device_, "");
    return {program, name.c_str()};
  }

  cl::Device device_ = first_device();
  cl::Context context_{device_};
  cl::CommandQueue queue_{context_, device_};
  cl::Kernel saxpy_, jacobi_;
  std::array<cl::Buffer, 3> buffers_;
  std::array<cl::Buffer, 2> grids_;
  std::span<const float> x_, y_;
  std::span<float> out_;
  std::size_t side_ = 0;
};

}  // namespace

std::unique_ptr<Backend> opencl_backend() { return std::make_unique<OpenclBackend>(); }

}  // namespace clpool::bench
