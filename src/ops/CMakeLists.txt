target_sources(jitgemm_objects PRIVATE
  wgmma_header.cpp
)
