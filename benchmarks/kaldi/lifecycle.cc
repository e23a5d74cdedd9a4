// One life of Kaldi's CuDevice: configure, select, compute, print the profile. Needs a CUDA build.
// It is a program because a process can select its device only once.
// Usage: lifecycle cpu|cuda plain|debug-stride|multithreaded|profiled

#include <future>
#include <iostream>
#include <string>
#include <vector>

#include "cudamatrix/cu-device.h"
#include "cudamatrix/cu-matrix.h"

namespace {

constexpr int kTasks = 4;
constexpr int kLargestSide = 100;

// The sum is the number of elements, unless a stride or another thread spoils a matrix.
long SumOfOnes() {
  long sum = 0;
  for (int side = 1; side <= kLargestSide; ++side) {
    kaldi::CuMatrix<float> matrix(side, side, kaldi::kUndefined);
    matrix.Set(1);
    sum += static_cast<long>(matrix.Sum());
  }
  return sum;
}

}  // namespace

int main(int argc, char **argv) try {
  if (argc != 3) return 2;
  const std::string target = argv[1], mode = argv[2];

  kaldi::CuDevice &device = kaldi::CuDevice::Instantiate();
  device.SetDebugStrideMode(mode == "debug-stride");
  if (mode == "multithreaded") device.AllowMultithreading();
  if (mode == "profiled") kaldi::SetVerboseLevel(1);  // Below 1, Kaldi keeps no profile.
  device.SelectGpuId(target == "cuda" ? "yes" : "no");

  const std::launch policy = mode == "multithreaded" ? std::launch::async : std::launch::deferred;
  std::vector<std::future<long>> tasks;
  for (int i = 0; i < kTasks; ++i) tasks.push_back(std::async(policy, SumOfOnes));
  long sum = 0;
  for (std::future<long> &task : tasks) sum += task.get();

  device.PrintProfile();
  std::cout << sum << '\n';
  return 0;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
