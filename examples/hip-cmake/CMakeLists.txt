cmake_minimum_required(VERSION 3.26)
project(hip_cmake LANGUAGES HIP)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
python_add_library(_axpy MODULE WITH_SOABI src/axpy.hip)
install(TARGETS _axpy DESTINATION hip_cmake)
