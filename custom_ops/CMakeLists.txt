# Builds pcgen_kernels (the plain C interface of kernels.h) and pcgen_tensorflow (its ops).
cmake_minimum_required(VERSION 3.20)
project(pcgen_custom_ops CXX)

option(PCGEN_TENSORFLOW "Build the TensorFlow ops as well as the kernels" ON)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
find_package(Python REQUIRED COMPONENTS Interpreter)
find_package(Threads REQUIRED)
add_compile_options(-Wall -Wextra)

add_library(pcgen_kernels SHARED cpu/dispatch.cc cpu/parallel.cc cuda/driver.cc cuda/launch.cc)
set_target_properties(pcgen_kernels PROPERTIES SUFFIX .so)
target_link_libraries(pcgen_kernels PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)

function(add_instruction_set name width)
  add_library(pcgen_${name} OBJECT cpu/instruction_set.cc)
  target_compile_definitions(pcgen_${name} PRIVATE PCGEN_ISA=${name} PCGEN_WIDTH=${width})
  # Bounds must round as distances do, so only the fused operations that the code asks for.
  target_compile_options(pcgen_${name} PRIVATE -ffp-contract=off -fno-math-errno -Wno-psabi)
  target_link_libraries(pcgen_kernels PRIVATE pcgen_${name})
endfunction()

add_instruction_set(baseline 4)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_instruction_set(avx2 8)
  add_instruction_set(avx512 16)
endif()

file(GLOB device_sources CONFIGURE_DEPENDS *.h cuda/*.h cuda/*.cuh cuda/*.cu cuda/*.py)
add_custom_command(
  OUTPUT embedded_ptx.h
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/cuda/embed_ptx.py embedded_ptx.h
  DEPENDS ${device_sources}
  VERBATIM)
target_sources(pcgen_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_ptx.h)
target_include_directories(pcgen_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
install(TARGETS pcgen_kernels DESTINATION pcgen_tf/ops)

if(PCGEN_TENSORFLOW)
  add_subdirectory(glue)
endif()
