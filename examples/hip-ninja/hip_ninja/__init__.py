from hip_ninja._total import total


def self_test() -> bool:
    return total(100) == 5050
