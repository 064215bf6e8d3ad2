from hip_cmake._axpy import axpy


def self_test() -> bool:
    return axpy(2, 3, 4) == 10
