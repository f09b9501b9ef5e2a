target_sources(jitgemm_objects PRIVATE driver.cpp nvrtc.cpp nvrtc_places.cpp nvrtc_search.cpp shared_library.cpp)
set_source_files_properties(nvrtc_places.cpp TARGET_DIRECTORY jitgemm_objects PROPERTIES
  COMPILE_DEFINITIONS JITGEMM_NVRTC_HINT_DIR="${JITGEMM_NVRTC_HINT_DIR}")
