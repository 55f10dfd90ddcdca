# The build of packaging/portable.sh. WEIGHTMILL_PORTABLE is the prefix of static libraries that
# packaging/portable/libraries.sh made, and the compiler is that script's too.
#
# Each program and plugin holds its own hidden copy of what it uses, the C++ runtime included, so
# it neither needs nor disturbs the libraries of the process that loads it. That is sound because
# only C crosses from one to another. It also rules out the C++ library, whose exceptions would.
set(CMAKE_FIND_ROOT_PATH ${WEIGHTMILL_PORTABLE})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
foreach(kind INCLUDE LIBRARY PACKAGE)
  set(CMAKE_FIND_ROOT_PATH_MODE_${kind} ONLY)
endforeach()
list(APPEND CMAKE_PREFIX_PATH ${WEIGHTMILL_PORTABLE})
set(ENV{PKG_CONFIG_LIBDIR} ${WEIGHTMILL_PORTABLE}/lib/pkgconfig)
set(ENV{PKG_CONFIG_PATH} "")
set(Boost_NO_BOOST_CMAKE ON)
set(Boost_USE_STATIC_LIBS ON)
set(CMAKE_SKIP_RPATH ON)

add_compile_definitions(WEIGHTMILL_PORTABLE)
add_compile_options(-ffunction-sections -fdata-sections -ffile-prefix-map=${PROJECT_SOURCE_DIR}=.)
add_link_options(-static-libstdc++ -static-libgcc -pthread
  LINKER:--gc-sections,--exclude-libs,ALL,-z,defs,-z,relro,-z,now)

install(DIRECTORY ${WEIGHTMILL_PORTABLE}/bundled/ DESTINATION . COMPONENT runtime)
