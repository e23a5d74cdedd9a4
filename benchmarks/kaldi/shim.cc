// A C interface to Kaldi's CuDevice, CuMatrix and CuVector, for ctypes.
// The loops are here because one ctypes call costs more than the operation that it would time.

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

#include "cudamatrix/cu-device.h"
#include "cudamatrix/cu-matrix.h"
#include "cudamatrix/cu-vector.h"

namespace {

enum Status { kOk = 0, kFailed = 1, kOutOfRange = 2 };

thread_local std::string error_text;

// An exception that reached ctypes would abort the process.
template <typename Work>
Status Guarded(Work work) {
  try {
    work();
    return kOk;
  } catch (const std::out_of_range &error) {
    error_text = error.what();
    return kOutOfRange;
  } catch (const kaldi::KaldiFatalError &error) {
    error_text = error.KaldiMessage();
  } catch (const std::exception &error) {
    error_text = error.what();
  }
  return kFailed;
}

// Kaldi checks an index only in a paranoid build, and then aborts.
void CheckIndex(int32_t index, int32_t size) {
  if (index < 0 || index >= size)
    throw std::out_of_range("index " + std::to_string(index) + " is out of range for size " + std::to_string(size));
}

void FinishQueuedWork() {
#if HAVE_CUDA == 1
  if (!kaldi::CuDevice::Instantiate().Enabled()) return;
  const cudaError_t result = cudaDeviceSynchronize();
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
#endif
}

}  // namespace

extern "C" {

const char *last_error() { return error_text.c_str(); }

// Each pick sizes that matrix if it is empty, and empties it otherwise.
int resize_matrices(const int32_t *rows, const int32_t *columns, int32_t matrix_count, const int32_t *picks,
                    int32_t pick_count, int64_t *floats_allocated) {
  return Guarded([&] {
    std::vector<kaldi::CuMatrix<float>> matrices(matrix_count);
    int64_t floats = 0;
    for (int32_t step = 0; step < pick_count; ++step) {
      const int32_t pick = picks[step];
      CheckIndex(pick, matrix_count);
      kaldi::CuMatrix<float> &matrix = matrices[pick];
      if (matrix.NumRows() == 0) {
        matrix.Resize(rows[pick], columns[pick], kaldi::kUndefined);
        floats += static_cast<int64_t>(matrix.NumRows()) * matrix.NumCols();
      } else {
        matrix.Resize(0, 0);
      }
    }
    *floats_allocated = floats;
    FinishQueuedWork();
  });
}

// Builds a CuVector `rounds` times, and each time adds its element indices[i] to sums[i].
int build_and_index(const float *values, int32_t size, const int32_t *indices, int32_t index_count, int32_t rounds,
                    double *sums) {
  return Guarded([&] {
    kaldi::Vector<float> host(size);
    for (int32_t i = 0; i < size; ++i) host(i) = values[i];
    for (int32_t round = 0; round < rounds; ++round) {
      const kaldi::CuVector<float> vector(host);
      for (int32_t i = 0; i < index_count; ++i) {
        CheckIndex(indices[i], vector.Dim());
        sums[i] += vector(indices[i]);
      }
    }
    FinishQueuedWork();
  });
}

#if HAVE_CUDA == 1  // A CPU build has no CuDevice.

int select_gpu() {
  return Guarded([] { kaldi::CuDevice::Instantiate().SelectGpuId("yes"); });
}

int peak_device_bytes(int64_t *bytes) {
  return Guarded([&] { *bytes = kaldi::g_cuda_allocator.GetMaxAllocatedMemory(); });
}

#endif

}  // extern "C"
