// What the C fragments of the docs take for granted.
#pragma once

#include <stdint.h>
#include <stdio.h>

#include <jitgemm/jitgemm.h>

extern int64_t m, n, k;
extern void *x, *w, *y;
extern struct CUstream_st* stream;
