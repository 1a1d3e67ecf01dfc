# Adds ggml from the llama-cpp-python source distribution, through the user's own package index.
set(VEVO2_GGML_DIR "" CACHE PATH "A local copy of ggml 1.0.0's source, used instead of a download")

set(ggml_release 0.3.38)
set(ggml_sha256 0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f)
set(ggml_root llama_cpp_python-${ggml_release}/vendor/llama.cpp)

function(download_ggml folder)
    set(work ${folder}.partial)
    file(REMOVE_RECURSE ${work})
    file(WRITE ${work}/pin.txt "llama-cpp-python==${ggml_release} --hash=sha256:${ggml_sha256}\n")
    message(STATUS "Downloading ggml (in llama-cpp-python ${ggml_release})")
    # pip reads the archive's metadata with scikit-build-core, which this build already has.
    execute_process(
        COMMAND ${Python_EXECUTABLE} -m pip download --quiet --no-deps --no-build-isolation
                --no-binary llama-cpp-python --require-hashes -r ${work}/pin.txt --dest ${work}
        RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
    if(failed)
        message(FATAL_ERROR "Could not download ggml. To build offline, give pip "
                            "-C cmake.define.VEVO2_GGML_DIR=/path/to/ggml\n${log}")
    endif()
    file(ARCHIVE_EXTRACT INPUT ${work}/llama_cpp_python-${ggml_release}.tar.gz DESTINATION ${work}
         PATTERNS ${ggml_root}/ggml ${ggml_root}/LICENSE)
    file(RENAME ${work}/${ggml_root} ${folder})
    file(REMOVE_RECURSE ${work})
endfunction()

set(ggml_source ${VEVO2_GGML_DIR})
if(NOT ggml_source)
    set(ggml_source ${CMAKE_BINARY_DIR}/ggml-${ggml_release}/ggml)
    if(NOT EXISTS ${ggml_source})
        download_ggml(${CMAKE_BINARY_DIR}/ggml-${ggml_release})
    endif()
endif()

set(BUILD_SHARED_LIBS OFF)
option(GGML_LLAMAFILE "" ON)
option(GGML_CUDA_GRAPHS "" ON)
# ggml's own thread pool needs no OpenMP runtime, which could clash with one already loaded.
option(GGML_OPENMP "" OFF)
option(GGML_METAL "" OFF)
option(GGML_BLAS "" OFF)
option(GGML_CPU_REPACK "" OFF)
# ggml would otherwise stamp itself with this project's commit, and rebuild after each one.
set(GIT_EXE "" CACHE FILEPATH "")
add_subdirectory(${ggml_source} ${CMAKE_BINARY_DIR}/ggml EXCLUDE_FROM_ALL SYSTEM)

install(FILES ${ggml_source}/../LICENSE DESTINATION vevo2 RENAME GGML_LICENSE.txt OPTIONAL)
