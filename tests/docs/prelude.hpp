// What the C++ fragments of the docs take for granted. Each goes into the namespace of its page's name.
#pragma once

#include <cstdint>
#include <iostream>
#include <string_view>

#include <jitgemm/jitgemm.hpp>

extern std::int64_t m, n, k, batch, heads, experts;
extern struct CUstream_st* stream;

namespace readme {
extern void *a, *b, *d;
extern jitgemm::Input x, w, bias;
extern jitgemm::Output y;
}  // namespace readme

namespace api {
using namespace jitgemm;
extern std::int64_t pitch, group;
extern void *tokens, *weights, *result, *token_scales, *weight_scales, *queries, *keys, *ends;
extern void *hidden_data, *scale_data, *residual_data, *scratch;
extern Input a, b, down;
extern Output out;
extern Scale down_scale;
}  // namespace api

namespace mla {
using jitgemm::DType;
extern std::int64_t queries, pages, page_size, most_pages, tokens;
extern void *q, *cache, *table, *lengths, *out, *latent, *rotated, *slots;
extern float softmax_scale;
}  // namespace mla

namespace moe {
using jitgemm::DType;
extern std::int64_t tokens, hidden, inter, topk;
extern void *x, *w1, *w2, *ids, *weights, *out, *logits, *bias, *plain, *packed;
}  // namespace moe

namespace porting {
using namespace jitgemm;
extern int lda, ldb, ldc;
extern long long stride_a, stride_b, stride_c;
extern float alpha, beta;
extern void *A, *B, *C;
extern Input bias;
}  // namespace porting

namespace quantization {
extern void *x_data, *x8_data, *scale_data;
extern jitgemm::Input w8;
extern jitgemm::Output y;
extern jitgemm::Scale w_scale;
}  // namespace quantization
