find_package(Threads REQUIRED)
find_package(Boost 1.74 REQUIRED COMPONENTS filesystem iostreams program_options)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(archive REQUIRED IMPORTED_TARGET libarchive)
pkg_check_modules(brotli REQUIRED IMPORTED_TARGET libbrotlienc libbrotlidec)
pkg_check_modules(curl REQUIRED libcurl>=7.68)
pkg_check_modules(expat REQUIRED IMPORTED_TARGET expat)
pkg_check_modules(hwy REQUIRED IMPORTED_TARGET libhwy>=1.0.3)
pkg_check_modules(lzma REQUIRED IMPORTED_TARGET liblzma)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash>=0.8)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd>=1.5)

# Some distributions give toml++ only a CMake package, and some only a pkg-config file.
add_library(weightmill_toml INTERFACE)
find_package(tomlplusplus CONFIG QUIET)
if(TARGET tomlplusplus::tomlplusplus)
  target_link_libraries(weightmill_toml INTERFACE tomlplusplus::tomlplusplus)
else()
  pkg_check_modules(toml REQUIRED IMPORTED_TARGET tomlplusplus)
  target_link_libraries(weightmill_toml INTERFACE PkgConfig::toml)
endif()

# Kernels are built for these targets. Each costs build time, so only a file that gains from
# AVX-512 adds it, by defining HWY_DISABLED_TARGETS anew.
add_library(weightmill_simd INTERFACE)
target_link_libraries(weightmill_simd INTERFACE PkgConfig::hwy)
target_compile_definitions(weightmill_simd INTERFACE
  "WEIGHTMILL_SIMD_TARGETS=(HWY_SCALAR|HWY_EMU128|HWY_SSE4|HWY_AVX2|HWY_NEON)"
  "HWY_DISABLED_TARGETS=(~WEIGHTMILL_SIMD_TARGETS)")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # Highway marks its NEON functions "+crypto", and GCC will not inline one into unmarked code, such
  # as the constructor of a std::array of vectors. No kernel uses those instructions.
  target_compile_options(weightmill_simd INTERFACE -march=armv8-a+crypto)
endif()
