// The epilogue's second step: from complete sums to the values that are stored.
#pragma once

#include "epilogue/activations.cuh"
#include "ptx/global.cuh"
#include "scheduler/work.cuh"
#include "tile/convert.cuh"
#include "tile/fragment.cuh"

namespace jitgemm::kernels {

/// Reads an operand that lies over the output, at the places that this lane holds. Dead places read as zero.
template <class Form>
class FragmentReader {
 public:
  using Element = typename Form::Element;

  JITGEMM_DEVICE FragmentReader(const View& view, const Place& lane_place)
      : place_(lane_place), pointer_(view, place_.batch, place_.row, place_.column) {}

  /// The lane's two values of the cell that starts at that row and column of the fragment.
  [[nodiscard]] JITGEMM_DEVICE Packet<float, 2> read(int row, int column) const {
    if constexpr (Form::kLayout == Layout::row_major && Form::kAligned) {
      const auto* address = reinterpret_cast<const Packet<Element, 2>*>(pointer_.at(row, column));
      const auto pair = ptx::load_global(address, is_live(row, column));
      return {{widen(pair.values[0]), widen(pair.values[1])}};
    } else if constexpr (Form::kLayout == Layout::per_row) {
      const float value = read_one(row, column);
      return {{value, value}};
    } else {
      return {{read_one(row, column), read_one(row, column + 1)}};
    }
  }

 private:
  [[nodiscard]] JITGEMM_DEVICE bool is_live(int row, int column) const {
    return (Form::kLayout == Layout::per_column || row < place_.live_rows) &&
           (Form::kLayout == Layout::per_row || column < place_.live_columns);
  }

  [[nodiscard]] JITGEMM_DEVICE float read_one(int row, int column) const {
    return widen(ptx::load_global(pointer_.at(row, column), is_live(row, column)));
  }

  Place place_;
  MatrixPointer<Form> pointer_;
};

/// Sets each value to `function(value, the operand's value at its place)`. Does nothing for an absent
/// operand.
template <class Form, class Values, class Function>
JITGEMM_DEVICE void combine(Values& values, const View& view, const Place& place, Function function) {
  if constexpr (Form::kPresent) {
    const FragmentReader<Form> reader(view, place.from(Values::lane_row(), Values::lane_column()));
    // The assembler starts loads as early as it may, even if it must spill sums for them. It moves none
    // across a meeting of the warp, so those keep the values in flight within what is free.
    constexpr int kValuesInFlight = 64;
    constexpr bool kIsVector = Form::kLayout == Layout::per_row || Form::kLayout == Layout::per_column;
    constexpr int kColumnsAtOnce = kValuesInFlight / 2 / (kIsVector ? 1 : Values::kCellRows);
    Packet<float, 2> operands[Values::kCellRows];
#pragma unroll
    for (int column = 0; column < Values::kCellColumns; ++column) {
      if (column % kColumnsAtOnce == 0) ptx::sync_warp();
#pragma unroll
      for (int row = 0; row < Values::kCellRows; ++row) {
        // A vector is read once, and used again for the cells below or beside.
        if (Form::kLayout == Layout::per_column && row > 0) {
          operands[row] = operands[0];
        } else if (Form::kLayout != Layout::per_row || column == 0) {
          operands[row] = reader.read(Values::row_of(row), column * kCellSize);
        }
#pragma unroll
        for (int side = 0; side < 2; ++side) {
          values.at(row, column, side) = function(values.at(row, column, side), operands[row].values[side]);
        }
      }
    }
  }
}

/// activation(alpha * a_scale * b_scale * sum + beta * c + bias). Each step names its rounding, so that every
/// kernel of a family gives the same bits.
template <class Config>
class ElementFunction {
 public:
  /// May read global memory, so it comes after the wait for the previous kernel.
  JITGEMM_DEVICE explicit ElementFunction(const GemmParams& params)
      : params_(params),
        alpha_(Config::kHasAlpha ? read(params.alpha) : 1.0F),
        beta_(Config::C::kPresent ? read(params.beta) : 0.0F) {}

  /// It runs over the whole fragment before anything is stored. That lets its loads overlap, and C be the
  /// output.
  template <class Values>
  JITGEMM_DEVICE void apply(Values& values, const Place& place) const {
    const auto scale = [](float value, float factor) { return ptx::multiply(value, factor); };
    combine<typename Config::AScale>(values, params_.a_scale, place, scale);
    combine<typename Config::BScale>(values, params_.b_scale, place, scale);
    if constexpr (Config::kHasAlpha) {
#pragma unroll
      for (int i = 0; i < Values::kValues; ++i) values[i] = scale(values[i], alpha_);
    }
    if (const float beta = beta_; beta != 0.0F) {
      combine<typename Config::C>(values, params_.c, place,
                                  [beta](float value, float c) { return ptx::multiply_add(beta, c, value); });
    }
    combine<typename Config::Bias>(values, params_.bias, place,
                                   [](float value, float bias) { return value + bias; });
    if constexpr (!std::is_same_v<typename Config::Activation, Identity>) {
#pragma unroll
      for (int i = 0; i < Values::kValues; ++i) values[i] = Config::Activation::apply(values[i]);
    }
  }

 private:
  JITGEMM_DEVICE static float read(const Factor& factor) {
    return factor.address != nullptr ? ptx::load_global(factor.address) : factor.value;
  }

  const GemmParams& params_;
  float alpha_, beta_;
};

}  // namespace jitgemm::kernels
