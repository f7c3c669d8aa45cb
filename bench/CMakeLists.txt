find_package(benchmark REQUIRED)

add_library(perfmill_generator STATIC generator.cc sample_extras.cc)
target_link_libraries(perfmill_generator PUBLIC perfmill_pipeline)

add_executable(perfmill-generate generate_main.cc)
target_link_libraries(perfmill-generate perfmill_generator)

add_executable(perfmill-bench bench_main.cc merge_bench.cc pipeline_bench.cc)
target_link_libraries(perfmill-bench perfmill_generator benchmark::benchmark)
