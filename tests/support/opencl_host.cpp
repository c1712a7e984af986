// An OpenCL program that does to its driver what real programs do: `opencl_host SCENARIO`. Each scenario needs
// a process of its own. It prints what it computed, for test_opencl_host.py to check.

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <openssl/bio.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/provider.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <map>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

namespace {

void require(bool condition, int line = __builtin_LINE()) {
  if (condition) return;
  std::fprintf(stderr, "opencl_host: line %d failed\n", line);
  std::_Exit(1);
}

void say(const char* who, long number) {
  std::printf("%s %ld\n", who, number);
  std::fflush(stdout);
}

/// A context with a kernel that adds `step` to each element of a buffer, which is large enough to need lanes.
class Adder {
 public:
  explicit Adder(int step, std::size_t count = 1U << 18U) : count_(count) {
    cl_platform_id platform = nullptr;
    cl_device_id device = nullptr;
    require(clGetPlatformIDs(1, &platform, nullptr) == CL_SUCCESS);
    require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr) == CL_SUCCESS);
    context_ = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    queue = clCreateCommandQueue(context_, device, 0, nullptr);
    const char* text = "kernel void add(global int* x) { x[get_global_id(0)] += STEP; }";
    program_ = clCreateProgramWithSource(context_, 1, &text, nullptr, nullptr);
    const cl_int built =
        clBuildProgram(program_, 0, nullptr, ("-DSTEP=" + std::to_string(step)).c_str(), nullptr, nullptr);
    std::array<char, 4096> log{};
    clGetProgramBuildInfo(program_, device, CL_PROGRAM_BUILD_LOG, log.size(), log.data(), nullptr);
    std::fputs(log.data(), stderr);
    require(built == CL_SUCCESS);
    kernel_ = clCreateKernel(program_, "add", nullptr);
    buffer_ = clCreateBuffer(context_, 0, count * sizeof(int), nullptr, nullptr);
    require(clSetKernelArg(kernel_, 0, sizeof(cl_mem), &buffer_) == CL_SUCCESS);
  }
  Adder(const Adder&) = delete;
  Adder& operator=(const Adder&) = delete;
  ~Adder() {
    require((clReleaseKernel(kernel_) | clReleaseProgram(program_) | clReleaseMemObject(buffer_) |
             clReleaseCommandQueue(queue) | clReleaseContext(context_)) == CL_SUCCESS);
  }

  /// What the device added to every element.
  int run() const {
    std::vector<int> values(count_);
    std::iota(values.begin(), values.end(), 0);
    const std::size_t bytes = count_ * sizeof(int);
    require(clEnqueueWriteBuffer(queue, buffer_, CL_FALSE, 0, bytes, values.data(), 0, nullptr, nullptr) == 0);
    require(clEnqueueNDRangeKernel(queue, kernel_, 1, nullptr, &count_, nullptr, 0, nullptr, nullptr) == 0);
    require(clEnqueueReadBuffer(queue, buffer_, CL_TRUE, 0, bytes, values.data(), 0, nullptr, nullptr) == 0);
    for (std::size_t i = 0; i < count_; ++i) require(values[i] == values[0] + static_cast<int>(i));
    return values[0];
  }

  cl_command_queue queue = nullptr;

 private:
  std::size_t count_;
  cl_context context_ = nullptr;
  cl_program program_ = nullptr;
  cl_kernel kernel_ = nullptr;
  cl_mem buffer_ = nullptr;
};

struct Finally {
  std::function<void()> work;
  ~Finally() {
    if (work) work();
  }
};

Finally before_main;
const Adder* lasting = nullptr;

/// Uses the old context, and a new one with a program that has not been built yet.
void last_words(const char* who, int step) { say(who, lasting->run() * 100 + Adder(step).run()); }

void use_openssl() { require(EVP_MD_fetch(nullptr, "SHA256", nullptr) != nullptr); }

void at_exit() {
  before_main.work = [] { last_words("static", 2); };
  std::atexit([] { last_words("early", 3); });
  // The program's OpenSSL is thereby cleaned up before the handlers above run.
  use_openssl();
  thread_local const Finally own{[] { last_words("main-thread", 4); }};
  lasting = new Adder(1);
  say("main", lasting->run());
  std::atexit([] { last_words("late", 5); });
  std::thread([] {
    thread_local const Finally others{[] { last_words("thread", 6); }};
    lasting->run();
    pthread_key_t key{};
    pthread_key_create(&key, [](void*) { last_words("key", 7); });
    pthread_setspecific(key, &key);
  }).join();
}

void first_call_at_exit() {
  use_openssl();
  before_main.work = [] { say("static", Adder(2).run()); };
}

void in_child(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(100);
    work();
    std::exit(0);
  }
  int status = 1;
  require(waitpid(child, &status, 0) == child && status == 0);
}

void forks() {
  // Its destructor runs in every child too.
  static const Adder parent(1);
  say("parent", parent.run());
  in_child([] {});
  say("parent", parent.run());
  in_child([] {
    say("inherited", clFinish(parent.queue));
    const Adder own(2);
    in_child([] { say("grandchild", Adder(3).run()); });
    say("child", own.run());
  });
  say("parent", parent.run());
}

void forks_while_busy() {
  std::atomic<bool> stop = false;
  const Adder first(1);
  std::vector<std::jthread> threads;
  threads.emplace_back([&] {
    while (!stop) require(first.run() == 1);
  });
  threads.emplace_back([&] {
    while (!stop) require(clFinish(first.queue) == CL_SUCCESS);
  });
  // Each new text is published, which uses the node's database and new connections.
  threads.emplace_back([&] {
    for (int step = 1000; !stop; ++step) require(Adder(step, 1).run() == step);
  });
  for (int round = 0; round < 8; ++round) in_child([] { say("child", Adder(2).run()); });
  stop = true;
}

/// The child stays until its input ends.
void leaves_a_child() {
  lasting = new Adder(1);
  say("parent", lasting->run());
  if (fork() == 0) std::getchar();
}

void openssl_of_its_own() {
  const Adder adder(1);
  // This works only for as long as OpenSSL has allocated nothing, and shows that the driver has left it alone.
  require(
      CRYPTO_set_mem_functions([](std::size_t size, const char*, int) { return std::malloc(size); },
                               [](void* old, std::size_t size, const char*, int) { return std::realloc(old, size); },
                               [](void* old, const char*, int) { std::free(old); }) == 1);
  // No algorithm is left, and an error is waiting.
  require(OSSL_PROVIDER_load(nullptr, "null") != nullptr && EVP_set_default_properties(nullptr, "fips=yes") == 1);
  require(BIO_new_file("/dev/null/missing", "r") == nullptr);
  const unsigned long first = ERR_peek_error();
  const unsigned long last = ERR_peek_last_error();
  say("with-error", adder.run() * 100 + Adder(2).run());
  require(first != 0 && ERR_peek_error() == first && ERR_peek_last_error() == last);
  OPENSSL_cleanup();
  say("after-cleanup", adder.run() * 100 + Adder(3).run());
}

/// For each line of input, builds the program for that number and prints its result.
void builds() {
  const Adder keeps_the_session(1, 1);
  for (int step = 0; std::cin >> step;) say("built", Adder(step, 1).run());
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, void (*)()> scenarios{{"at_exit", at_exit},
                                                    {"first_call_at_exit", first_call_at_exit},
                                                    {"forks", forks},
                                                    {"forks_while_busy", forks_while_busy},
                                                    {"leaves_a_child", leaves_a_child},
                                                    {"openssl_of_its_own", openssl_of_its_own},
                                                    {"builds", builds}};
  require(argc == 2 && scenarios.contains(argv[1]));
  scenarios.at(argv[1])();
}
