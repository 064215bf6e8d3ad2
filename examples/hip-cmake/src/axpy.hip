#include <Python.h>
#include <hip/hip_runtime.h>

__global__ void axpy_kernel(float a, float x, float *y) { *y += a * x; }

static PyObject *axpy(PyObject *, PyObject *args) {
  float a, x, y, *on_device = nullptr;
  if (!PyArg_ParseTuple(args, "fff", &a, &x, &y)) return nullptr;
  hipError_t status = hipMalloc(&on_device, sizeof y);
  if (status == hipSuccess) status = hipMemcpy(on_device, &y, sizeof y, hipMemcpyHostToDevice);
  if (status == hipSuccess) {
    axpy_kernel<<<1, 1>>>(a, x, on_device);
    status = hipGetLastError();
  }
  if (status == hipSuccess) status = hipMemcpy(&y, on_device, sizeof y, hipMemcpyDeviceToHost);
  (void)hipFree(on_device);
  if (status != hipSuccess) return PyErr_Format(PyExc_RuntimeError, "HIP: %s", hipGetErrorString(status));
  return PyFloat_FromDouble(y);
}

static PyMethodDef methods[] = {{"axpy", axpy, METH_VARARGS, "a * x + y, on the GPU"}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_axpy", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__axpy() { return PyModule_Create(&definition); }
