target_sources(jitgemm_objects PRIVATE entry.cpp eviction.cpp file_lock.cpp folder.cpp store.cpp)
