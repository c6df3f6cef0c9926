# The kernels without TensorFlow, and the CUDA kernels' own source built to run on the CPU.
cmake_minimum_required(VERSION 3.20)
project(pcgen_kernel_tests CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
set(custom_ops ${CMAKE_CURRENT_SOURCE_DIR}/../../custom_ops)
set(PCGEN_TENSORFLOW OFF)
add_subdirectory(${custom_ops} custom_ops)

add_library(pcgen_emulated SHARED emulator/device.cc emulator/block.cc ${custom_ops}/cuda/launch.cc)
set_target_properties(pcgen_emulated PROPERTIES SUFFIX .so)
target_include_directories(pcgen_emulated PRIVATE ${custom_ops})
target_link_libraries(pcgen_emulated PRIVATE ${CMAKE_DL_LIBS})
# A fortified longjmp refuses to change stacks.
target_compile_options(pcgen_emulated PRIVATE -O2 -ffp-contract=off -fno-strict-aliasing
                                              -U_FORTIFY_SOURCE)
target_link_options(pcgen_emulated PRIVATE $<$<PLATFORM_ID:Linux>:-Wl,-Bsymbolic>)

# Both auctions again, giving up at once, which no real input is known to make them do.
add_library(pcgen_impatient SHARED impatient.cc emulator/device.cc emulator/block.cc
                                   ${custom_ops}/cuda/launch.cc ${custom_ops}/cpu/parallel.cc)
set_target_properties(pcgen_impatient PROPERTIES SUFFIX .so)
target_include_directories(pcgen_impatient PRIVATE ${custom_ops})
target_compile_definitions(pcgen_impatient PRIVATE PCGEN_MOST_FAILED_PROOFS=-1 PCGEN_ISA=baseline
                                                   PCGEN_WIDTH=4)
target_link_libraries(pcgen_impatient PRIVATE ${CMAKE_DL_LIBS})
target_compile_options(pcgen_impatient PRIVATE -O0 -fno-strict-aliasing -U_FORTIFY_SOURCE -Wno-psabi)
target_link_options(pcgen_impatient PRIVATE $<$<PLATFORM_ID:Linux>:-Wl,-Bsymbolic>)
