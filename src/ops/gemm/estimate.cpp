// The cost model's arithmetic. It follows the busiest SM through its stages, and bounds that by what the
// whole chip shares: L2, device memory and power.
#include "ops/gemm/estimate.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/math.hpp"
#include "ops/gemm/groups.hpp"
#include "params/geometry.cuh"

namespace jitgemm::ops::gemm {
namespace {

using kernels::kChunkBytes, kernels::kFragmentRows, kernels::kLineBytes, kernels::kWarpThreads;

constexpr int kSchedulersPerSm = 4, kSectorBytes = 32;

template <class Number>
double real(Number number) {
  return static_cast<double>(number);
}

/// The time of things that run side by side: the longest, and a little more if another comes close to it.
template <class... Times>
double overlapped(Times... times) {
  const auto eighth_power = [](double x) { return (x * x) * (x * x) * ((x * x) * (x * x)); };
  return std::sqrt(std::sqrt(std::sqrt((eighth_power(times) + ...))));
}

/// L2 has two halves. This is the chance that a line with that many readers is wanted in both.
double crossing_part(std::int64_t readers) { return readers > 16 ? 1 : 1 - 2.0 / (1 << readers); }

class Estimator {
 public:
  Estimator(const GemmProblem& problem, const Hardware& hardware, const Design& design,
            const Extents& extents, const Workload& work, const Calibration& calibration)
      : problem_(problem),
        hardware_(hardware),
        design_(design),
        config_(design.config),
        extents_(extents),
        work_(work),
        cost_(calibration) {
    const auto whole_tiles = ceil_div(work.tiles - work.shared_tiles, work.workers);
    const double shared_blocks = work.shared_tiles > 0 ? real(work.blocks_per_worker) : 0;
    stages_ = real(whole_tiles * ceil_div(work.depth_blocks, config_.cluster_splits)) + shared_blocks;
    items_ = real(whole_tiles) + (shared_blocks > 0 ? 1 + shared_blocks / real(work.depth_blocks) / 2 : 0);
    const auto teams = design.is_hopper() ? 1 : config_.teams;
    units_per_sm_ =
        real(ceil_div(ceil_div(work.workers * config_.cluster_size(), teams), hardware.sms) * teams);
    mean_stages_ = real(work.tiles) * real(work.depth_blocks) * config_.cluster_rows *
                   config_.cluster_columns / hardware.sms;
    left_ = lines_of(design.left, extents.rows, config_.tile_rows, work.row_tiles * config_.cluster_rows);
    right_ = lines_of(design.right, extents.columns, design.out_columns(),
                      work.column_tiles * config_.cluster_columns);
    right_.loaded *= design.products;
    right_.live *= design.products;
    right_.dead_last *= design.products;
    if (problem.groups_rows()) allow_for_groups(config_.swapped ? right_ : left_);
  }

  [[nodiscard]] Estimate run() const {
    const double us = 1 / hardware_.clock_mhz;
    Estimate time;
    time.arithmetic = us * (design_.is_hopper() ? hopper_arithmetic() : portable_arithmetic());
    time.loading = us * overlapped(loading(), out_of_step_loading());
    // Memory is slower while L2 is busy with other traffic, and while some SMs have nothing to ask for.
    const double idle = std::max(1 - mean_stages_ / (stages_ * units_per_sm_ + 1e-9), 0.0);
    time.memory = memory_us() * (1 + cost_.idle_memory_scale * idle * idle) +
                  us * cost_.l2_interference * chip_stages() * served_lines();
    if (problem_.groups_rows()) time.memory *= group_memory_scale();
    time.reduction = us * reduction();
    time.packing = packing_us();
    time.launch = (design_.is_hopper() ? cost_.launch_us : cost_.portable_launch_us) +
                  (config_.cluster_size() > 1 ? cost_.cluster_launch_us : 0) +
                  (problem_.is_grouped && !problem_.routing.has_table ? cost_.group_table_us : 0) +
                  us * cost_.first_stage_per_line * (left_.loaded + right_.loaded);
    // A grid that takes more than half of the GPU cannot get ready beside a kernel of its own size.
    if (design_.is_hopper() && 2 * work_.workers > max_workers(problem_, hardware_, design_))
      time.launch += cost_.crowded_launch_us + (config_.cluster_size() > 1 ? cost_.crowded_cluster_us : 0);

    // Only the last epilogue is bare for certain. Others overlap with loading, and with any other team's
    // arithmetic.
    const double epilogue = us * one_epilogue();
    const double earlier = epilogue * (items_ - 1) * (1 - cost_.held_strip_gain * design_.held_strips);
    const double teams = design_.is_hopper() ? config_.teams : units_per_sm_;
    const double busy =
        teams > 1 ? overlapped(time.arithmetic,
                               (time.arithmetic + earlier * (design_.is_hopper() ? 1 : teams)) / teams)
                  : time.arithmetic + earlier;
    time.epilogue = epilogue + busy - time.arithmetic;
    const double power = design_.is_hopper()
                             ? us * hopper_energy() * (problem_.groups_rows() ? cost_.group_energy_scale : 1)
                             : 0;
    time.total = overlapped(busy, time.loading, time.memory, power) + cost_.bare_loading_part * time.loading +
                 epilogue + time.reduction + time.packing + time.launch;
    return time;
  }

 private:
  /// One operand's lines of 128 bytes in a stage.
  struct Lines {
    double loaded;
    double live;             ///< On average over the tiles. The others lie past the operand's end.
    double dead_last;        ///< In the last tile.
    double used_part;        ///< Of the rows that are multiplied.
    double straddle_clocks;  ///< For each, if the operand has no padding of its own.
    double bordering_part;   ///< Of the cache's lines that a tile reads: those that the next tile reads too.
  };

  [[nodiscard]] Lines lines_of(const Side& side, std::int64_t rows, int tile_rows, std::int64_t tiles) const {
    const double loaded = design_.loaded_rows(side, rows);
    const double used_part = real(rows) / real(tiles * tile_rows);
    const bool across = side.form.layout == Layout::column_major;
    const int line_rows = kLineBytes / design_.element_bytes;
    // Across the depth, a box is loaded whole or not at all.
    const double live =
        across ? loaded * std::min(real(round_up(rows, line_rows)) / real(tiles * tile_rows), 1.0)
               : used_part * tile_rows;
    const double dead_last =
        across || side.stops_at_edge ? 0 : loaded - std::max(real(rows - (tiles - 1) * tile_rows), 0.0);
    const std::int64_t pitch =
        side.packed ? kLineBytes : (across ? rows : extents_.depth) * design_.element_bytes;
    // If tiles start anywhere within the lines, some worker gets those that start worst.
    const int start = across && tiles > 1 ? tile_rows * design_.element_bytes : 0;
    const auto straddling = [&](int unit) {
      return start % unit != 0 ? 1 : 1 - real(std::gcd(pitch, unit)) / unit;
    };
    return {
        config_.slabs * loaded,
        config_.slabs * live,
        config_.slabs * dead_last,
        used_part,
        cost_.straddle_clocks * straddling(kLineBytes) + cost_.split_sector_clocks * straddling(kSectorBytes),
        start > 0 ? straddling(kLineBytes) * line_rows / loaded : 0};
  }

  /// What lies past a group's end is loaded like any other rows, but consumers skip whole blocks of it.
  void allow_for_groups(Lines& tokens) {
    const Side& side = config_.swapped ? design_.right : design_.left;
    const double covered = mean_steps(problem_, slot_tokens(design_)) * slot_tokens(design_);
    tokens.loaded = tokens.live = config_.slabs * design_.loaded_rows(side, problem_.m);
    tokens.dead_last = 0;
    arithmetic_scale_ =
        (1 - cost_.skipping_gain * skipped_part(problem_, design_)) * cost_.group_arithmetic_scale;
    if (side.gathered_rows > 0 && design_.is_hopper()) gathering_stall_ = tokens.loaded * cost_.gather_stall;
    // The number of tiles is only a guess, so neither a full last wave nor a poor one can be counted on.
    const double waves = std::max(real(work_.tiles) / real(work_.workers) + cost_.ragged_wave, 1.0);
    items_ += cost_.wave_doubt * (waves - items_);
    stages_ = items_ * real(work_.depth_blocks);
    tokens.used_part = std::min(real(problem_.expected_rows) / covered, 1.0);
  }

  /// The load on what all SMs share, including those that max_sms leaves idle.
  [[nodiscard]] double chip_stages() const { return mean_stages_ * hardware_.used_part; }

  /// The wgmmas of a stage, for the whole block, counted as if each were as wide as the tile.
  [[nodiscard]] double wgmmas() const {
    constexpr int kStepsPerSlab = 4;
    const int products = design_.splits_inputs ? 3 : config_.slabs;
    const int row_blocks = design_.fragment_rows / kFragmentRows;
    return products * kStepsPerSlab * config_.row_parts * row_blocks;
  }
  [[nodiscard]] double tensor_clocks() const {
    return wgmmas() * 2 * 64 * 16 * config_.tile_columns / hardware_.tensor_flops;
  }
  [[nodiscard]] double pieces_across() const {
    return design_.piece_columns > 0 ? real(config_.tile_columns) / design_.piece_columns : 1;
  }
  [[nodiscard]] double shared_read_lines() const {
    return wgmmas() * (64 * pieces_across() + config_.tile_columns) / 4;
  }

  /// A consumer's own stage, were it alone: its wgmmas, and the promotions that none of them hides.
  [[nodiscard]] double promotion_chain() const {
    if (design_.piece_columns == 0 || design_.splits_inputs) return 0;
    const double slabs = config_.slabs;
    const double pieces = slabs * design_.fragment_rows / kFragmentRows * pieces_across();
    const double per_sum =
        cost_.promotion_per_sum + (design_.right.scale_run == 1 ? cost_.column_scale_per_sum : 0);
    const double promoting = slabs * design_.thread_sums() * per_sum + pieces * cost_.piece_latency;
    const double multiplying = cost_.tensor_scale * tensor_clocks() / config_.row_parts;
    if (design_.pieces_in_flight == 1) return multiplying + promoting;
    return std::max(multiplying + promoting / pieces, promoting + multiplying / pieces);
  }

  /// A consumer's own stage, were it alone, where its wgmmas wait for left to reach its registers.
  [[nodiscard]] double turning_chain() const {
    if (!design_.turns_left()) return 0;
    return (cost_.tensor_scale * tensor_clocks() + cost_.turning_per_wgmma * wgmmas()) / config_.row_parts +
           cost_.turning_latency;
  }

  [[nodiscard]] double hopper_arithmetic() const {
    const double shared = cost_.shared_read_scale * shared_read_lines() +
                          cost_.shared_write_scale * (left_.loaded + right_.loaded);
    const double stalls = (problem_.has_block_scales() ? cost_.scaled_stage_stall : 0) + gathering_stall_;
    const double latency = cost_.stage_latency + cost_.wgmma_latency * wgmmas() / config_.row_parts;
    return stages_ * arithmetic_scale_ *
               overlapped(cost_.tensor_scale * tensor_clocks() + stalls, shared, latency, promotion_chain(),
                          turning_chain()) +
           items_ * cost_.tile_latency;
  }

  [[nodiscard]] double hopper_energy() const {
    const double live = left_.used_part * right_.used_part * std::min(config_.tile_rows / 64.0, 1.0);
    return chip_stages() * (cost_.tensor_energy * tensor_clocks() * live +
                            cost_.shared_energy * shared_read_lines() + cost_.fetch_energy * served_lines()) +
           cost_.memory_energy * memory_us() * hardware_.clock_mhz;
  }

  [[nodiscard]] double portable_arithmetic() const {
    const double rows = design_.fragment_rows;
    const double columns = design_.fragment_columns;
    const bool is_mma = config_.engine == Engine::mma;
    double slots = is_mma ? cost_.stage_slots : cost_.simt_stage_slots;
    if (is_mma) {
      constexpr int kSteps = 4;
      const double products = problem_.math == Math::tf32x3 ? 3 : 1;
      const double peak = 2 * 16 * 8 * 16 * kSchedulersPerSm / hardware_.tensor_flops;
      slots += kSteps * (products * rows * columns / (16 * 8) * std::max(cost_.mma_slots / 4, peak) +
                         (rows + columns) / 16 * cost_.matrix_load_slots);
    } else {
      const bool across = design_.row_run() > 1;
      const double left_loads =
          rows / 8 / (design_.left.form.layout != Layout::column_major || across ? 4 : 1);
      const double right_loads = columns / 4 / 4;
      const double fmas = design_.thread_sums() * 256 / hardware_.simt_flops;
      const double depth =
          real(round_up(extents_.depth, 8)) / real(std::max<std::int64_t>(work_.depth_blocks, 1));
      slots += depth * (fmas * (across                                              ? cost_.fma_across_slots
                                : design_.right.form.layout == Layout::column_major ? cost_.fma_mixed_slots
                                                                                    : cost_.fma_along_slots) +
                        (left_loads + right_loads) * cost_.operand_load_slots);
    }
    double waiting = 0;
    for (const Side* side : {&design_.left, &design_.right}) {
      const double chunks = real(side->slab_bytes) / kChunkBytes / (design_.warps_per_tile * kWarpThreads);
      const bool asynchronous = !side->stored_by_threads;
      const bool strided = side->form.layout == Layout::strided;
      slots +=
          chunks * (asynchronous ? (side->form.aligned ? cost_.aligned_chunk_slots : cost_.word_chunk_slots)
                                 : (strided ? cost_.gathered_chunk_slots : cost_.shifted_chunk_slots));
      if (!asynchronous) waiting += std::ceil(chunks / (strided ? 2 : 4)) * cost_.blocking_load_latency;
    }
    const double warps = std::ceil(units_per_sm_ * design_.warps_per_tile / kSchedulersPerSm);
    const double issuing =
        stages_ * slots +
        items_ * (cost_.tile_slots + (is_mma ? 0 : design_.thread_sums() * cost_.hand_over_slots));
    return overlapped(
        issuing * (warps + (is_mma ? cost_.lone_warp_stall
                                   : cost_.lone_simt_stall + cost_.few_sums_stall / design_.thread_sums())),
        issuing + stages_ * waiting);
  }

  /// The lines of a stage that its block asks L2 for.
  [[nodiscard]] double fetched_lines() const {
    return left_.live * (config_.cluster_columns > 1 ? cost_.multicast_part : 1) +
           right_.live * (config_.cluster_rows > 1 ? cost_.multicast_part : 1);
  }

  /// The lines of a stage that L2 must serve for each block. Requests that neighbouring SMs make for the same
  /// line at about the same time are merged on their way there.
  [[nodiscard]] double served_lines() const {
    const double neighbours =
        config_.cluster_size() > 1 ? cost_.neighbouring_clusters : cost_.neighbouring_blocks;
    const double group =
        work_.shared_tiles > 0 || config_.cluster_splits > 1 ? cost_.neighbouring_splits : neighbours;
    const double down = std::min(real(work_.band_height), group);
    const double across = std::min(real(work_.column_tiles), group / down);
    const double distinct =
        left_.live / (across * config_.cluster_columns) + right_.live / (down * config_.cluster_rows);
    // The larger operand comes from memory, and a line that is still on its way is the dearest to ask for
    // again.
    const double left_part = left_bytes() / std::max(left_bytes() + right_bytes(), 1.0);
    const double repeated =
        left_part * left_.live / config_.cluster_columns * crossing_part(work_.column_tiles) +
        (1 - left_part) * right_.live / config_.cluster_rows * crossing_part(work_.row_tiles);
    return distinct + cost_.merged_request_part * fetched_lines() + cost_.repeated_miss_part * repeated;
  }

  /// Large tiles have short rings, which keep too few of a group's weights on their way from memory.
  [[nodiscard]] double group_memory_scale() const {
    constexpr int kAmpleStages = 8;
    return cost_.group_memory_scale +
           cost_.short_ring_scale / (std::min<int>(config_.stages, kAmpleStages) - 1);
  }

  /// Each group's weights come from memory, so a cluster gains more by sharing them than by sharing tokens.
  [[nodiscard]] double group_loading_scale() const {
    const int sharing_tokens = config_.swapped ? config_.cluster_rows : config_.cluster_columns;
    return cost_.group_loading_scale + (sharing_tokens > 1 ? cost_.shared_tokens_scale : 0);
  }

  [[nodiscard]] double loading() const {
    const double l2 = chip_stages() * cost_.l2_clocks_per_line * served_lines();
    const auto port_clocks = [&](const Lines& lines, const Side& side) {
      // With few tiles for each worker, the one that has the ragged tile finishes last.
      const double dead =
          side.stops_at_edge ? 0 : std::max(lines.loaded - lines.live, lines.dead_last / items_);
      return lines.loaded * cost_.sm_clocks_per_line +
             (design_.is_hopper() ? config_.slabs * cost_.box_clocks + dead * cost_.dead_line_clocks : 0) +
             lines.live * lines.straddle_clocks * (side.sharing_blocks > 1 ? cost_.shared_straddle_part : 1);
    };
    const double port =
        units_per_sm_ * stages_ * (port_clocks(left_, design_.left) + port_clocks(right_, design_.right));
    const double latency = stages_ * cost_.load_latency / (config_.stages - 1);
    const double scales = problem_.has_block_scales() ? stages_ * cost_.scaled_stage_loading : 0;
    return (overlapped(l2, port, latency) + scales) * (problem_.groups_rows() ? group_loading_scale() : 1);
  }

  /// Workers that share tiles unevenly are all at different depths.
  [[nodiscard]] bool is_out_of_step() const {
    return work_.shared_tiles > 0 && work_.depth_blocks % work_.blocks_per_worker != 0;
  }

  /// None of their requests merge.
  [[nodiscard]] double out_of_step_loading() const {
    if (!is_out_of_step()) return 0;
    const double whole_stages = stages_ - real(work_.blocks_per_worker);
    return real(work_.blocks_per_worker) * units_per_sm_ * hardware_.used_part * fetched_lines() *
               cost_.unmerged_clocks_per_line +
           whole_stages * (design_.is_hopper() ? tensor_clocks() : 0);
  }

  [[nodiscard]] double left_bytes() const {
    return real(extents_.rows) * real(extents_.depth) * design_.element_bytes;
  }
  [[nodiscard]] double right_bytes() const {
    return real(extents_.columns) * real(extents_.depth) * design_.element_bytes * design_.products;
  }

  /// A line on the border of two tiles has left L2 by the time that a worker out of step wants it.
  [[nodiscard]] double straddled_bytes() const {
    if (!is_out_of_step()) return 0;
    return (left_bytes() * left_.bordering_part + right_bytes() * right_.bordering_part) *
           real(extents_.batch) * real(work_.shared_tiles) / real(work_.tiles);
  }

  [[nodiscard]] double memory_us() const {
    const double bands = std::ceil(real(work_.row_tiles) / real(work_.band_height));
    const bool right_stays = work_.tiles <= work_.workers || right_bytes() < hardware_.cacheable_bytes();
    const double rereads = !right_stays ? (bands - 1) * right_bytes() * real(extents_.batch) : 0;
    const double reads =
        left_bytes() * real(extents_.left_matrices) + right_bytes() * real(extents_.right_matrices);
    const double crossing =
        (left_bytes() * crossing_part(work_.column_tiles) + right_bytes() * crossing_part(work_.row_tiles)) *
        real(extents_.batch);
    const double writes =
        real(extents_.rows) * real(extents_.columns) * real(extents_.batch) * design_.out_bytes;
    // Where a tile's rows end within a line of the cache, that line is written in two goes.
    const int row_bytes = design_.out_columns() * design_.out_bytes;
    const bool ragged = work_.column_tiles > 1 && (row_bytes % kLineBytes != 0 ||
                                                   extents_.columns * design_.out_bytes % kLineBytes != 0);
    const double write_scale =
        cost_.write_scale +
        (ragged ? cost_.partial_write_scale * kLineBytes / std::max(row_bytes, kLineBytes / 2) : 0);
    return (reads * (cost_.read_scale + cost_.short_line_scale / config_.slabs) +
            rereads * cost_.reread_scale + crossing * cost_.crossing_scale +
            straddled_bytes() * cost_.straddled_read_scale + writes * write_scale) /
           hardware_.memory_bytes_per_us;
  }

  /// The warps of a tile that hold rows of the output.
  [[nodiscard]] double live_warps() const {
    const double rows = real(std::min<std::int64_t>(extents_.rows, config_.tile_rows));
    return design_.is_hopper() ? std::min(std::ceil(rows / kFragmentRows), real(design_.warps_per_tile))
                               : design_.warps_per_tile;
  }

  [[nodiscard]] double one_epilogue() const {
    const double line_bytes = real(design_.fragment_columns) / design_.products * design_.out_bytes;
    const double live = cost_.dead_store_part + (1 - cost_.dead_store_part) * right_.used_part;
    const double staged = design_.staging_buffers > 0 ? std::floor(line_bytes / kLineBytes) * kLineBytes : 0;
    const bool pairs = design_.out.layout == Layout::row_major && design_.out.aligned;
    const bool shifts = !pairs && design_.staging_buffers == 2;
    const bool turns =
        design_.out.layout == Layout::column_major && design_.out.aligned && design_.out_bytes == 2;
    const StoreCost& strips = design_.stores_with_tma() ? cost_.tma_store
                              : pairs                   ? cost_.chunk_store
                              : shifts                  ? cost_.shifted_store
                                                        : cost_.element_store;
    const StoreCost& rest = pairs ? cost_.pair_store : turns ? cost_.turned_store : cost_.scattered_store;
    const double warps = live_warps() / config_.cluster_splits * (design_.is_hopper() ? 1 : units_per_sm_);
    // Single elements cost the same whatever their size.
    const double unit = pairs || shifts ? 1 : 2.0 / design_.out_bytes;
    const double straddle = design_.out_columns() * design_.out_bytes % kLineBytes != 0
                                ? cost_.straddled_store * staged * warps * design_.fragment_rows
                                : 0;
    return cost_.epilogue_latency + straddle +
           design_.fragment_rows * unit * live *
               (staged * (strips.alone + strips.crowded * warps) +
                (line_bytes - staged) * (rest.alone + rest.crowded * warps));
  }

  [[nodiscard]] double reduction() const {
    const double bytes = live_warps() * design_.thread_sums() * kWarpThreads * sizeof(float);
    if (config_.cluster_splits > 1) {
      return cost_.cluster_reduction_latency + config_.cluster_splits * cost_.cluster_reduction_per_split +
             bytes * cost_.cluster_reduction_per_byte * std::max(config_.cluster_splits / live_warps(), 1.0);
    }
    if (work_.shared_tiles == 0) return 0;
    const double others = std::min(std::ceil(real(work_.depth_blocks) / real(work_.blocks_per_worker) - 0.5),
                                   real(work_.fan_in));
    if (!design_.is_hopper()) {
      return real(work_.rounds) * (cost_.portable_reduction_latency +
                                   others * design_.thread_sums() * cost_.portable_reduction_per_sum);
    }
    const double clocks =
        cost_.workspace_reduction_latency + bytes * cost_.workspace_spill_per_byte +
        others * (cost_.workspace_gather_per_piece + bytes * cost_.workspace_gather_per_byte);
    return real(work_.rounds) * clocks;
  }

  [[nodiscard]] double packing_us() const {
    if (!design_.packs_any()) return 0;
    const auto traffic = [&](const Side& side, std::int64_t rows, std::int64_t matrices) {
      if (!side.packed) return 0.0;
      const double lines = real(side.form.layout == Layout::column_major ? extents_.depth : rows);
      const double bytes =
          real(rows) * real(extents_.depth) * design_.element_bytes + lines * cost_.pack_line_bytes;
      return 2 * bytes * real(matrices) *
             (side.source.layout == side.form.layout ? cost_.pack_copy_scale : cost_.pack_gather_scale);
    };
    return cost_.pack_us + (traffic(design_.left, extents_.rows, extents_.left_matrices) +
                            traffic(design_.right, extents_.columns, extents_.right_matrices) +
                            traffic(design_.second_right, extents_.columns, extents_.right_matrices)) /
                               hardware_.memory_bytes_per_us;
  }

  const GemmProblem& problem_;
  const Hardware& hardware_;
  const Design& design_;
  const Config& config_;
  const Extents& extents_;
  const Workload& work_;
  const Calibration& cost_;

  double stages_, items_;  ///< That the busiest worker goes through.
  double units_per_sm_;    ///< The blocks, or teams, that share the busiest SM.
  double mean_stages_;     ///< Over all SMs.
  Lines left_, right_;
  double arithmetic_scale_ = 1;
  double gathering_stall_ = 0;  ///< In each stage on Hopper.
};

}  // namespace

Estimate estimate(const GemmProblem& problem, const Hardware& hardware, const Design& design,
                  const Extents& extents, const Workload& work, const Calibration& calibration) {
  return Estimator(problem, hardware, design, extents, work, calibration).run();
}

}  // namespace jitgemm::ops::gemm
