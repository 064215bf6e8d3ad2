#include <Python.h>

const char *total_on_gpu(int count, int *total);

static PyObject *total(PyObject *, PyObject *args) {
  int count, sum;
  if (!PyArg_ParseTuple(args, "i", &count)) return nullptr;
  if (const char *error = total_on_gpu(count, &sum)) return PyErr_Format(PyExc_RuntimeError, "HIP: %s", error);
  return PyLong_FromLong(sum);
}

static PyMethodDef methods[] = {{"total", total, METH_VARARGS, "1 + 2 + ... + count, on the GPU"}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_total", nullptr, -1, methods};

PyMODINIT_FUNC PyInit__total() { return PyModule_Create(&definition); }
