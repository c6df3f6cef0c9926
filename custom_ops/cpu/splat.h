// Spreads points over the nodes of a grid, with the derivatives of that.
#pragma once

#include "simd.h"

namespace pcgen::cpu {
namespace {

// The eight nodes around a point.
class Cell {
 public:
  Cell(const float* point, int side) : side_(side) {
    for (int axis = 0; axis < 3; ++axis) {
      // In this order, NaN becomes 0.
      const float place = std::min(std::max(0.0f, point[axis]), side - 1.0f);
      const int below = std::min(static_cast<int>(place), side - 2);
      first_ = first_ * side + below;
      beyond_[axis] = place - below;
      moves_[axis] = place == point[axis] ? 1 : 0;
    }
  }

  // Lanes are the nodes at one x, with z the faster. Index 0 is for the lower x.
  struct Values {
    Float4 low, high;
  };

  Values Shares() const { return Along(Y() * Z(), 1 - beyond_[0], beyond_[0]); }

  Values Slopes(int axis) const {
    const float move = moves_[axis];
    if (axis == 0) return Along(Y() * Z(), -move, move);
    const Float4 across = axis == 1 ? Float4{-1, -1, 1, 1} * Z() : Y() * Float4{-1, 1, -1, 1};
    return Along(move * across, 1 - beyond_[0], beyond_[0]);
  }

  Values From(const float* grid) const {
    const float *a = grid + first_, *b = a + side_ * side_;
    return {Float4{a[0], a[1], a[side_], a[side_ + 1]}, Float4{b[0], b[1], b[side_], b[side_ + 1]}};
  }

  void AddTo(float* grid, const Values& values) const {
    float *a = grid + first_, *b = a + side_ * side_;
    for (int lane = 0; lane < 4; ++lane) {
      const int node = lane / 2 * side_ + lane % 2;
      a[node] += values.low[lane], b[node] += values.high[lane];
    }
  }

 private:
  static Values Along(Float4 across, float low, float high) {
    return {low * across, high * across};
  }
  Float4 Y() const { return Float4{1, 1, 0, 0} + beyond_[1] * Float4{-1, -1, 1, 1}; }
  Float4 Z() const { return Float4{1, 0, 1, 0} + beyond_[2] * Float4{-1, 1, -1, 1}; }

  const int side_;
  int first_ = 0;
  float beyond_[3], moves_[3];
};

void SplatClouds(const PcgenFeatures& clouds, const float* moves, int side, float* grids,
                 const PcgenThreads& threads) {
  const int64_t nodes = int64_t{side} * side * side;
  ParallelFor(threads, clouds.batch, [&](int cloud) {
    float* grid = grids + cloud * nodes;
    std::fill_n(grid, nodes, 0.0f);
    const int64_t first = int64_t{3} * cloud * clouds.points;
    for (int64_t at = first; at < first + 3 * clouds.points; at += 3) {
      const Cell cell(clouds.values + at, side);
      Cell::Values values = moves ? Cell::Values{} : cell.Shares();
      for (int axis = 0; moves && axis < 3; ++axis) {
        const Cell::Values slopes = cell.Slopes(axis);
        values.low += moves[at + axis] * slopes.low, values.high += moves[at + axis] * slopes.high;
      }
      cell.AddTo(grid, values);
    }
  });
}

void GridSlopes(const PcgenFeatures& clouds, const float* grids, int side, float* slopes,
                const PcgenThreads& threads) {
  ParallelFor(threads, clouds.batch, [&](int cloud) {
    const float* grid = grids + int64_t{cloud} * side * side * side;
    const int64_t first = int64_t{3} * cloud * clouds.points;
    for (int64_t at = first; at < first + 3 * clouds.points; at += 3) {
      const Cell cell(clouds.values + at, side);
      const Cell::Values values = cell.From(grid);
      for (int axis = 0; axis < 3; ++axis) {
        const Cell::Values own = cell.Slopes(axis);
        const Float4 terms = own.low * values.low + own.high * values.high;
        slopes[at + axis] = (terms[0] + terms[1]) + (terms[2] + terms[3]);
      }
    }
  });
}

}  // namespace
}  // namespace pcgen::cpu
