# For CI only, as CMAKE_PROJECT_vevo2_INCLUDE: builds ggml's Vulkan back end in much less time. Its
# host code is not optimised, and it has only the shaders that run on the software driver.
set(Vulkan_GLSLC_EXECUTABLE ${PROJECT_SOURCE_DIR}/.ci/glslc CACHE FILEPATH "")
cmake_language(DEFER CALL target_compile_options ggml-vulkan PRIVATE -O0)
