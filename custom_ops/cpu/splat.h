// Spreads points over the nodes of a grid.
#pragma once

#include "simd.h"

namespace pcgen::cpu {
namespace {

void SplatClouds(const PcgenFeatures& clouds, int side, float* grids, const PcgenThreads& threads) {
  const int64_t nodes = int64_t{side} * side * side;
  ParallelFor(threads, clouds.batch, [&](int cloud) {
    float* grid = grids + cloud * nodes;
    std::fill_n(grid, nodes, 0.0f);
    const float* point = CloudAt(clouds.values, clouds.points, cloud);
    for (int i = 0; i < clouds.points; ++i, point += 3) {
      int first = 0;
      float shares[3][2];
      for (int axis = 0; axis < 3; ++axis) {
        // In this order, NaN becomes 0.
        const float place = std::min(std::max(0.0f, point[axis]), side - 1.0f);
        const int below = std::min(static_cast<int>(place), side - 2);
        first = first * side + below;
        shares[axis][1] = place - below, shares[axis][0] = 1 - shares[axis][1];
      }
      for (int x = 0; x < 2; ++x) {
        for (int y = 0; y < 2; ++y) {
          float* pair = grid + first + (x * side + y) * side;
          const float share = shares[0][x] * shares[1][y];
          pair[0] += share * shares[2][0], pair[1] += share * shares[2][1];
        }
      }
    }
  });
}

}  // namespace
}  // namespace pcgen::cpu
