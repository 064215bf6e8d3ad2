#include <hip/hip_runtime.h>

__global__ void total_kernel(int *total) { atomicAdd(total, threadIdx.x + 1); }

// Returns null, or what went wrong.
const char *total_on_gpu(int count, int *total) {
  int *on_device = nullptr;
  hipError_t status = hipMalloc(&on_device, sizeof *total);
  if (status == hipSuccess) status = hipMemset(on_device, 0, sizeof *total);
  if (status == hipSuccess) {
    total_kernel<<<1, count>>>(on_device);
    status = hipGetLastError();
  }
  if (status == hipSuccess) status = hipMemcpy(total, on_device, sizeof *total, hipMemcpyDeviceToHost);
  (void)hipFree(on_device);
  return status == hipSuccess ? nullptr : hipGetErrorString(status);
}
