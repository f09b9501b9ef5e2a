target_sources(jitgemm_objects PRIVATE
  cache_directory.cpp environment.cpp files.cpp fork.cpp hash.cpp log.cpp nvtx.cpp settings.cpp spelling.cpp)
