# Builds against the TensorFlow that the building Python imports, and records its version.
execute_process(
  COMMAND ${Python_EXECUTABLE} -c
          "import tensorflow as tf; c = tf.sysconfig; print(tf.__version__, c.get_include(), c.get_lib(), c.CXX11_ABI_FLAG, sep=';', end='')"
  OUTPUT_VARIABLE facts COMMAND_ERROR_IS_FATAL ANY)
list(POP_FRONT facts tf_version tf_include tf_folder tf_cxx11_abi)
file(GLOB tf_libraries ${tf_folder}/libtensorflow_framework*.2* ${tf_folder}/libtensorflow_cc*.2*)

add_library(pcgen_tensorflow MODULE layer_operations.cc operations.cc tensorflow_ops.cc
                                    xla_handlers.cc xla_lowering.cc)
set_target_properties(pcgen_tensorflow PROPERTIES SUFFIX .so INSTALL_RPATH
                                                  $<IF:$<PLATFORM_ID:Darwin>,@loader_path,$ORIGIN>)
target_compile_definitions(pcgen_tensorflow PRIVATE PCGEN_TENSORFLOW NDEBUG EIGEN_MAX_ALIGN_BYTES=64
                                                    _GLIBCXX_USE_CXX11_ABI=${tf_cxx11_abi})
target_compile_options(pcgen_tensorflow PRIVATE -O1)
target_include_directories(pcgen_tensorflow SYSTEM PRIVATE ${tf_include}
  ${tf_include}/external/llvm-project/mlir/include ${tf_include}/external/highwayhash
  ${tf_include}/external/farmhash_archive/src)
target_link_libraries(pcgen_tensorflow PRIVATE pcgen_kernels ${tf_libraries})
target_link_options(pcgen_tensorflow PRIVATE $<$<PLATFORM_ID:Linux>:-Wl,--no-undefined>)

file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/tensorflow_version.txt ${tf_version})
install(TARGETS pcgen_tensorflow DESTINATION pcgen_tf/ops)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tensorflow_version.txt DESTINATION pcgen_tf/ops)
