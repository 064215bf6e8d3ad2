about: an example that builds with CMake's HIP language
path: ../../examples/hip-cmake
build:
  compiles: gpu
  env:
    CMAKE_ARGS: -DCMAKE_HIP_ARCHITECTURES=${archs}
imports: [hip_cmake._axpy]
probes:
  hip-cmake: {module: self_test, args: [hip_cmake], gpus: 1}
