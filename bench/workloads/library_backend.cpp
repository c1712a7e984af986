#include <clpool/clpool.hpp>

#include "bench/workloads/backend.hpp"

namespace clpool::bench {
namespace {

class LibraryBackend : public Backend {
 public:
  std::string device_name() override { return session_.device().name; }

  void prepare_saxpy(float a, std::span<const float> x, std::span<const float> y, std::span<float> out) override {
    arguments_ = {};
    for (auto* buffer : {&x_, &y_, &out_}) *buffer = {};
    for (auto* buffer : {&x_, &y_, &out_}) *buffer = session_.buffer<float>(x.size());
    arguments_ = {x_, y_, out_, a};
    host_x_ = x;
    host_y_ = y;
    host_out_ = out;
  }

  void launch() override { last_ = session_.submit(list_.dispatch(saxpy_, {host_x_.size()}, arguments_)); }

  void job(bool wait) override {
    list_.write(x_, host_x_).write(y_, host_y_).dispatch(saxpy_, {host_x_.size()}, arguments_).read(out_, host_out_);
    last_ = session_.submit(list_);
    if (wait) finish();
  }

  // A failure would poison every later list, so the last one speaks for them all.
  void finish() override { last_->get(); }

  void prepare_jacobi(std::span<const float> grid, int n) override {
    const Kernel jacobi = session_.kernel(Source::from_text(kernel_text("jacobi")));
    grid_ = session_.upload(grid);
    const auto next = session_.buffer<float>(grid.size());
    two_steps_ = session_.recording();
    two_steps_->begin().dispatch(jacobi, {{n, n}}, {grid_, next, n}).dispatch(jacobi, {{n, n}}, {next, grid_, n});
    two_steps_->end();
  }

  void run_jacobi(int steps) override {
    session_.submit(list_.replay(*two_steps_, {}, static_cast<std::uint64_t>(steps / 2))).get();
  }
  void read_jacobi(std::span<float> grid) override { session_.submit(list_.read(grid_, grid)).get(); }

 private:
  Session session_ = Pool::open().connect();
  Kernel saxpy_ = session_.kernel(Source::from_text(kernel_text("saxpy")));
  List list_ = session_.list();
  std::optional<Future> last_;
  Buffer<float> x_, y_, out_, grid_;
  Arguments arguments_;
  std::span<const float> host_x_, host_y_;
  std::span<float> host_out_;
  std::optional<Recording> two_steps_;
};

}  // namespace

std::unique_ptr<Backend> library_backend() { return std::make_unique<LibraryBackend>(); }

}  // namespace clpool::bench
