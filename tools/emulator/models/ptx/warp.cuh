#pragma once

#include "ptx/thread.cuh"

namespace jitgemm::emulator::model {

JITGEMM_FROM_SM80 unsigned reduce_max(unsigned value, Place place = here());
JITGEMM_FROM_SM75 unsigned transpose_matrix(unsigned pair, Place place = here());

}  // namespace jitgemm::emulator::model
