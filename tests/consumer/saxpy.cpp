#include <clpool/clpool.hpp>
#include <iostream>

int main() {
  std::vector<float> x{1, 2, 3}, y{10, 20, 30}, result(3);
  const auto gpu = clpool::Pool::open().connect();
  const auto out = gpu.buffer<float>(3);
  auto list = gpu.list();
  list.dispatch(gpu.kernel("saxpy"), {3}, {gpu.upload(x), gpu.upload(y), out, 2.5}).read(out, result);
  gpu.submit(list).get();
  std::cout << result[0] << ' ' << result[1] << ' ' << result[2] << '\n';
}
