cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES CXX)

if(JITGEMM_TREE)
  add_subdirectory(${JITGEMM_TREE} jitgemm)
  if(TARGET jitgemm_cli OR CMAKE_BUILD_TYPE)
    message(FATAL_ERROR "As a subdirectory, jitgemm must add only its library, and leave the build type alone")
  endif()
else()
  find_package(jitgemm 1.0 REQUIRED)
endif()

add_executable(consumer main.cpp)
target_link_libraries(consumer PRIVATE jitgemm::jitgemm)
