// A user's program, in C99. It needs no GPU.
#include <stdio.h>
#include <string.h>

#include <jitgemm/jitgemm.h>

static int plans_a_kernel(void) {
  jitgemm_plan* plan = NULL;
  jitgemm_plan_details details = {.size = sizeof details};
  const int planned =
      jitgemm_plan_create("{\"m\": 512, \"n\": 512, \"k\": 512}", "h100", NULL, &plan) == JITGEMM_OK &&
      jitgemm_plan_describe(plan, &details) == JITGEMM_OK && details.kernel_count > 0 &&
      strstr(details.kernel_sources[0], "extern \"C\"") != NULL;
  jitgemm_plan_destroy(plan);
  return planned;
}

static int reports_mismatched_shapes(void) {
  static float memory[3][1024];
  const jitgemm_gemm_arguments product = {.size = sizeof product,
                                          .a = {.data = memory[0], .shape = {2, {8, 24}}},
                                          .b = {.data = memory[1], .shape = {2, {40, 8}}},
                                          .out = {.data = memory[2], .shape = {2, {8, 8}}}};
  const jitgemm_status status = jitgemm_gemm(&product, NULL, NULL);
  puts(jitgemm_last_error());
  return status == JITGEMM_INVALID_ARGUMENT && strstr(jitgemm_last_error(), "24 and 40") != NULL;
}

int main(void) { return plans_a_kernel() && reports_mismatched_shapes() ? 0 : 1; }
