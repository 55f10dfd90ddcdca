find_package(Boost 1.74 REQUIRED COMPONENTS unit_test_framework)
