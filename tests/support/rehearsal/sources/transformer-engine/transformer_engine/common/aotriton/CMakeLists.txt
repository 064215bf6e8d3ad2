# A stand-in for the download of aotriton's kernel images, run with `cmake -DARCH=... -P`.
set(__AOTRITON_VER "0.11.2b")
set(__AOTRITON_BASE_URL "https://github.com/ROCm/aotriton/releases/download/")
set(__AOTRITON_FILE "aotriton-${__AOTRITON_VER}-images-amd-${ARCH}.tar.gz")
if(NOT __AOTRITON_BASE_URL MATCHES "^file:")
  message(FATAL_ERROR "it would download ${__AOTRITON_FILE}")
endif()
file(DOWNLOAD "${__AOTRITON_BASE_URL}${__AOTRITON_VER}/${__AOTRITON_FILE}" "${CMAKE_CURRENT_BINARY_DIR}/images.tar")
file(ARCHIVE_EXTRACT INPUT images.tar DESTINATION transformer_engine/lib)
