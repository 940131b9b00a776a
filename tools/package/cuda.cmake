# Sets cuda_home and cuda_headers if there is a toolkit. Only its headers are needed to build: the
# libraries are loaded at run time, so CMake's own search, which insists on nvcc, is of no use.
set(cuda_headers "")
if(NOT BIFROST_CUDA)
  message(STATUS "Left out: the CUDA back end, as asked")
  return()
endif()

set(candidates ${BIFROST_CUDA_HOME})
if(NOT candidates)
  find_program(nvcc nvcc NO_CACHE)
  file(REAL_PATH "${nvcc}" nvcc)
  cmake_path(GET nvcc PARENT_PATH nvcc_folder)
  cmake_path(GET nvcc_folder PARENT_PATH nvcc_home)
  set(candidates $ENV{CUDA_HOME} $ENV{CUDA_PATH} ${nvcc_home} /usr/local/cuda /opt/cuda /usr)
endif()

foreach(cuda_home IN LISTS candidates)
  foreach(folder include targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include)
    set(found ${cuda_home}/${folder})
    if(EXISTS ${found}/cuda.h AND EXISTS ${found}/nvrtc.h AND EXISTS ${found}/cufft.h
       AND EXISTS ${found}/cublas_v2.h AND EXISTS ${found}/nvtx3/nvToolsExt.h)
      file(STRINGS ${found}/cuda.h version REGEX "^#define CUDA_VERSION ")
      string(REGEX MATCH "[0-9]+" version "${version}")
      if(version GREATER_EQUAL 12000)
        set(cuda_headers ${found})
        return()
      endif()
    endif()
  endforeach()
endforeach()
message(STATUS "Left out: the CUDA back end. It needs the CUDA Toolkit, 12 or later, with the "
               "headers of NVRTC, cuFFT, cuBLAS and NVTX; CUDA_HOME in config.mk says where that is")
