find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(perfmill_killer MODULE preload/killer.cc)
target_compile_options(perfmill_killer PRIVATE -fno-sanitize=all)
target_link_options(perfmill_killer PRIVATE -fno-sanitize=all)

file(GLOB sources CONFIGURE_DEPENDS support/*.cc core/*.cc stages/*.cc pipeline/*.cc fuzz/targets.cc)
add_executable(perfmill-tests ${sources})
target_link_libraries(perfmill-tests perfmill_pipeline GTest::gmock GTest::gtest_main rapidcheck)
# Tests are quick to run and slow to optimise.
target_compile_options(perfmill-tests PRIVATE -O0)
target_compile_definitions(perfmill-tests PRIVATE
  PERFMILL_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  PERFMILL_PROGRAM="$<TARGET_FILE:perfmill>"
  PERFMILL_KILLER="$<TARGET_FILE:perfmill_killer>")
add_dependencies(perfmill-tests perfmill perfmill_killer)

include(GoogleTest)
gtest_discover_tests(perfmill-tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
foreach(script slurm install perf_agreement)
  add_test(NAME HeavyScripts.${script} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/scripts/${script}_test ${PROJECT_BINARY_DIR})
endforeach()

if(PERFMILL_SANITIZE MATCHES fuzzer)
  add_executable(perfmill-fuzz fuzz/main.cc fuzz/targets.cc)
  target_link_libraries(perfmill-fuzz perfmill_pipeline)
  target_link_options(perfmill-fuzz PRIVATE -fsanitize=fuzzer)
endif()
