cmake_minimum_required(VERSION 4.4)
project(perfmill VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "Analyses Linux perf.data recordings on all cores")

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 16)
  message(FATAL_ERROR "perfmill needs GCC 16 or later, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}")
endif()

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
option(PERFMILL_WERROR "Treat warnings as errors" OFF)
set(PERFMILL_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
# There are no modules, and a source that is scanned for them cannot be compiled in a batch.
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
# Most compile time goes to the libraries' headers, so sources are compiled in batches.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
set(CMAKE_UNITY_BUILD_BATCH_SIZE 10 CACHE STRING "Sources in one batch")
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
# Debian 12's Abseil forgets <cstdint>, and includes <ciso646>, whose #warning even a system header does not hide.
add_compile_options("SHELL:-include cstdint" -Wno-cpp)
add_link_options(LINKER:--as-needed)
if(PERFMILL_WERROR)
  add_compile_options(-Werror)
endif()
if(PERFMILL_SANITIZE)
  add_compile_options(-fsanitize=${PERFMILL_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${PERFMILL_SANITIZE})
  add_compile_definitions(PERFMILL_SANITIZED)
endif()

find_package(TBB 2021.8 REQUIRED)
find_package(mimalloc REQUIRED)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(system_libraries REQUIRED IMPORTED_TARGET libelf libdw libzstd zlib liblzma libtraceevent)
find_library(libiberty iberty REQUIRED)
# These are used as headers alone.
foreach(header boost/sort/sort.hpp CLI/CLI.hpp protozero/pbf_reader.hpp xxhash.h)
  string(MAKE_C_IDENTIFIER folder_of_${header} folder)
  find_path(${folder} ${header} REQUIRED)
  include_directories(SYSTEM ${${folder}})
endforeach()
# Abseil is eight small libraries, which take longer to load than to use. So these are linked in where they can be.
list(PREPEND CMAKE_FIND_LIBRARY_SUFFIXES .a)
pkg_check_modules(abseil REQUIRED IMPORTED_TARGET absl_btree absl_flat_hash_map absl_flat_hash_set absl_node_hash_set absl_strings)
pkg_check_modules(pugixml REQUIRED IMPORTED_TARGET pugixml)
list(POP_FRONT CMAKE_FIND_LIBRARY_SUFFIXES)

function(perfmill_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  add_library(perfmill_${name} STATIC ${sources})
  target_link_libraries(perfmill_${name} PUBLIC ${ARGN})
endfunction()

perfmill_library(core TBB::tbb fmt::fmt nlohmann_json::nlohmann_json PkgConfig::system_libraries ${libiberty}
                 PkgConfig::abseil)
target_include_directories(perfmill_core PUBLIC ${PROJECT_SOURCE_DIR})
perfmill_library(stages perfmill_core PkgConfig::pugixml)
# Scripts and pages that views embed, as raw string literals.
file(GLOB assets CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} stages/views/assets/*)
foreach(asset IN LISTS assets)
  file(READ ${asset} content)
  file(CONFIGURE OUTPUT generated/${asset}.inc CONTENT "R\"asset(@content@)asset\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${asset})
endforeach()
target_include_directories(perfmill_stages PRIVATE ${PROJECT_BINARY_DIR}/generated)

perfmill_library(pipeline perfmill_stages tomlplusplus::tomlplusplus)
# Nothing in it runs for each sample or row.
target_compile_options(perfmill_pipeline PRIVATE $<$<CONFIG:Release>:-O1>)
target_compile_definitions(perfmill_pipeline PRIVATE PERFMILL_VERSION="${PROJECT_VERSION}")
set_source_files_properties(pipeline/cli/options.cc pipeline/cli/process_setup.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(NOT PERFMILL_SANITIZE)
  target_link_libraries(perfmill_pipeline PUBLIC mimalloc)
endif()

add_executable(perfmill pipeline/cli/main.cc)
target_link_libraries(perfmill perfmill_pipeline)

option(PERFMILL_DEVELOPMENT "Build the tests and benchmarks too" OFF)
if(PERFMILL_DEVELOPMENT)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

include(GNUInstallDirs)
add_custom_command(TARGET perfmill POST_BUILD
  COMMAND perfmill --man >perfmill.1
  COMMAND perfmill --completion >perfmill.bash
  BYPRODUCTS perfmill.1 perfmill.bash)
install(TARGETS perfmill)
install(FILES ${PROJECT_BINARY_DIR}/perfmill.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${PROJECT_BINARY_DIR}/perfmill.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME perfmill)
install(DIRECTORY configs docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(FILES README.md CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
# The program holds these libraries' code, so their notices go with it.
foreach(package libabsl libcli11 libiberty libprotozero libpugixml libxxhash nlohmann-json3)
  install(FILES /usr/share/doc/${package}-dev/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences RENAME ${package} OPTIONAL)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "perfmill maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "linux-perf, slurm-client")
include(CPack)
