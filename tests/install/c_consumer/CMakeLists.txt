cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C)

find_package(jitgemm 1.0 REQUIRED)
add_executable(consumer main.c)
target_link_libraries(consumer PRIVATE jitgemm::jitgemm)
