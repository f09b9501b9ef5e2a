// Quantises the input of a product where quantize() cannot: slot by slot, with each expert's smoothing
// factors, or in place.
#pragma once

#include "moe/rows.cuh"
#include "quant/output.cuh"
#include "quant/whole_row.cuh"

namespace jitgemm::kernels {

template <class Config>
class RowQuantizer {
 public:
  JITGEMM_DEVICE static void run(const RowQuantizerParams& params) {
    ptx::wait_for_previous_kernel();
    ptx::allow_next_kernel();
#pragma unroll 1
    for (std::uint32_t job = ptx::block_index(); job < params.jobs; job += ptx::block_count()) {
      if constexpr (Config::kJob == RowJob::token) {
        share_scale(params, job, RowQuantizer(params, job, job, 0).quantize_whole());
      } else {
        quantize_slot(params, job);
      }
    }
  }

 private:
  using In = typename Config::In::Element;
  using Out = typename Config::Out;
  using Factor = typename Config::Factor;
  static constexpr int kRuns = kRowQuantizerRuns;
  static constexpr int kStep = Config::kThreads * kRunSize;
  static constexpr std::uint32_t kSegmentColumns = kRuns * kStep;

  /// A thread's runs of as much of a row as its block can hold. Beyond the row's end they are zero.
  struct Segment {
    std::uint32_t column;
    int live;
    float values[kRuns][kRunSize];

    [[nodiscard]] JITGEMM_DEVICE float largest_in_run(int run, float largest = 0) const {
#pragma unroll
      for (int i = 0; i < kRunSize; ++i) largest = larger_magnitude(largest, values[run][i]);
      return largest;
    }

    [[nodiscard]] JITGEMM_DEVICE float largest() const {
      float largest = 0;
#pragma unroll
      for (int run = 0; run < kRuns; ++run) largest = largest_in_run(run, largest);
      return largest;
    }
  };

  JITGEMM_DEVICE RowQuantizer(const RowQuantizerParams& params, std::uint32_t in_row, std::uint32_t out_row,
                              std::uint32_t expert)
      : params_(params), in_row_(in_row), out_row_(out_row), expert_(expert) {}

  JITGEMM_DEVICE static void share_scale(const RowQuantizerParams& params, std::uint32_t token, float scale) {
#pragma unroll 1
    for (std::uint32_t choice = ptx::thread_index(); choice < params.slots.top_k.value;
         choice += Config::kThreads) {
      const std::int32_t row = row_of_slot<Config>(params.slots, token, choice);
      ptx::store_global(params.scales + row, scale, row != kNoRow);
    }
  }

  JITGEMM_DEVICE static void quantize_slot(const RowQuantizerParams& params, std::uint32_t slot) {
    constexpr bool kReadsToken = Config::kJob == RowJob::slot;
    const auto [token, choice] = params.slots.top_k.divide(slot);
    const std::int32_t row = row_of_slot<Config>(params.slots, token, choice);
    const std::uint32_t expert =
        kReadsToken ? expert_of<Config::kHasMap>(params.slots.choice, token, choice) : 0;
    if (row == kNoRow) return;
    const RowQuantizer quantizer(params, kReadsToken ? token : row, row, expert);
    if constexpr (Config::kInBlocks) {
      quantizer.quantize_blocks();
    } else {
      ptx::store_global(params.scales + row, quantizer.quantize_whole(), ptx::thread_index() == 0);
    }
  }

  template <bool kAligned>
  JITGEMM_DEVICE void smooth(Segment& segment) const {
    const View& view = params_.factors;
    const std::int64_t stride = kAligned ? 1 : view.column_stride;
    const Factor* const own = static_cast<const Factor*>(view.data) + expert_ * view.batch_strides[0];
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      Run<Factor> factors;
      factors.template load<kAligned>(own + (segment.column + run * kStep) * stride, stride,
                                      segment.live - run * kStep);
#pragma unroll
      for (int i = 0; i < kRunSize; ++i)
        segment.values[run][i] = ptx::multiply(segment.values[run][i], factors[i]);
    }
  }

  [[nodiscard]] JITGEMM_DEVICE Segment load(std::uint32_t first_column) const {
    Segment segment;
    segment.column = first_column + ptx::thread_index() * kRunSize;
    segment.live = static_cast<int>(params_.columns - segment.column);
    Run<In> runs[kRuns];
#pragma unroll
    for (int run = 0; run < kRuns; ++run) {
      runs[run].template load<Config::In::kAligned>(
          element_at<const In>(params_.in, in_row_, segment.column) + run * kStep, 1,
          segment.live - run * kStep);
    }
#pragma unroll
    for (int i = 0; i < kRuns * kRunSize; ++i)
      segment.values[i / kRunSize][i % kRunSize] = runs[i / kRunSize][i % kRunSize];
    if constexpr (Config::kJob == RowJob::slot)
      params_.has_aligned_factors ? smooth<true>(segment) : smooth<false>(segment);
    return segment;
  }

  /// In place, a segment's results overwrite values that other threads must have loaded by then.
  [[nodiscard]] JITGEMM_DEVICE Segment load_to_store(std::uint32_t first_column) const {
    const Segment segment = load(first_column);
    if constexpr (Config::kJob == RowJob::in_place) ptx::sync_block();
    return segment;
  }

  JITGEMM_DEVICE void store(const Segment& segment, int run, float inverse) const {
    ptx::store_global(reinterpret_cast<Words<kRunSize / 4>*>(
                          element_at<Out>(params_.out, out_row_, segment.column) + run * kStep),
                      narrow_run<Out, kRunSize>([&](int i) { return segment.values[run][i] * inverse; }),
                      run * kStep < segment.live);
  }

  JITGEMM_DEVICE void store(const Segment& segment, float inverse) const {
#pragma unroll
    for (int run = 0; run < kRuns; ++run) store(segment, run, inverse);
  }

  /// Returns the row's scale.
  [[nodiscard]] JITGEMM_DEVICE float quantize_whole() const {
    float scale = 0;
    quantize_whole_row<Config::kThreads, kSegmentColumns>(
        params_.columns, [&](std::uint32_t column) { return load(column).largest(); },
        [&](std::uint32_t column) { return load_to_store(column); },
        [&](float largest) {
          scale = scale_for<Out, /*kPowerOfTwo=*/false>(largest, params_.floor);
          return inverse_of(scale);
        },
        [&](const Segment& segment, float inverse) { store(segment, inverse); });
    return scale;
  }

  JITGEMM_DEVICE void quantize_blocks() const {
    constexpr int kLanes = kScaleBlock / kRunSize;
#pragma unroll 1
    for (std::uint32_t column = 0; column < params_.columns; column += kSegmentColumns) {
      const Segment segment = load_to_store(column);
#pragma unroll
      for (int run = 0; run < kRuns; ++run) {
        float own[] = {segment.largest_in_run(run)};
        const float scale =
            scale_for<Out, /*kPowerOfTwo=*/false>(largest_across_lanes<kLanes>(own), params_.floor);
        const std::uint32_t block = (segment.column + run * kStep) / kScaleBlock;
        ptx::store_global(params_.scales + block * params_.scale_pitch + out_row_, scale,
                          ptx::thread_index() % kLanes == 0 && run * kStep < segment.live);
        store(segment, run, inverse_of(scale));
      }
    }
  }

  const RowQuantizerParams& params_;
  std::uint32_t in_row_, out_row_, expert_;
};

}  // namespace jitgemm::kernels
