// Neighbourhoods in any number of dimensions, from the distances to all points; but the nearest
// in large clouds of three come from tree_neighbors.h.
#pragma once

#include "tree_neighbors.h"

namespace pcgen::cpu {
namespace {

// Calls use(query's number in the batch, its squared distances, how many) for every query. The
// distances go on, as infinities, to a whole number of kBlock.
class DistanceRows {
 public:
  static constexpr int kRows = 4, kVectors = 2, kPanel = kVectors * kWidth, kBlock = 64;

  template <typename MakeUse>
  static void ForEach(const PcgenFeatures& queries, const PcgenFeatures& targets,
                      const PcgenThreads& threads, MakeUse make_use) {
    if (queries.batch == 0) return;
    const int groups = DivideUp(queries.points, kRows);
    const int parts = std::min(groups, DivideUp(4 * threads.count, queries.batch));
    ParallelFor(threads, queries.batch * parts, [&](int task) {
      const int item = task / parts;
      const int64_t part = task % parts;
      DistanceRows rows(targets, item);
      auto use = make_use();
      for (int64_t group = groups * part / parts; group < groups * (part + 1) / parts; ++group) {
        const int first = static_cast<int>(group * kRows);
        const int count = std::min(kRows, queries.points - first);
        rows.Measure(FeaturesAt(queries, item, first), count);
        for (int r = 0; r < count; ++r) {
          use(int64_t{item} * queries.points + first + r, &rows.squares_[r * rows.size_],
              rows.size_);
        }
      }
    });
  }

 private:
  DistanceRows(const PcgenFeatures& targets, int item)
      : width_(targets.width),
        size_(DivideUp(targets.points, kBlock) * kBlock),
        packed_(size_ * width_, kInfinity),
        squares_(kRows * size_) {
    for (int j = 0; j < targets.points; ++j) {
      const float* target = FeaturesAt(targets, item, j);
      for (int k = 0; k < width_; ++k)
        packed_[(j / kPanel * width_ + k) * kPanel + j % kPanel] = target[k];
    }
  }

  void Measure(const float* queries, int count) {
    const float* rows[kRows];
    for (int r = 0; r < kRows; ++r) rows[r] = queries + std::min(r, count - 1) * width_;
    const float* packed = packed_.data();
    float* const squares = squares_.data();
    const int64_t size = size_, width = width_;
    for (int64_t first = 0; first < size; first += kPanel) {
      Floats sums[kRows][kVectors] = {};
      for (int64_t k = 0; k < width; ++k, packed += kPanel) {
#pragma GCC unroll 4
        for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v) {
            const Floats difference = Load(packed + v * kWidth) - Splat(rows[r][k]);
            sums[r][v] = MulAdd(difference, difference, sums[r][v]);
          }
        }
      }
#pragma GCC unroll 4
      for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) {
          Store(squares + r * size + first + v * kWidth,
                sums[r][v] < kInfinity ? sums[r][v] : Splat(kInfinity));
        }
      }
    }
  }

  const int64_t width_, size_;
  std::vector<float> packed_, squares_;
};

// For each of `count` values, how many are less, or equal and earlier. They go on to a whole
// vector.
inline void Ranks(const float* values, int count, int* ranks) {
  for (int first = 0; first < count; first += kWidth) {
    const Ints own = Bits(Load(values + first)), places = LaneNumbers() + first;
    Ints rank{};
    for (int other = 0; other < count; ++other) {
      rank -= Bits(Splat(values[other])) + (Splat(other) < places) < own;
    }
    Store(ranks + first, rank);
  }
}

// A distance that at least `count` do not pass: each of kBlock groups offers its least.
inline float Threshold(const float* squares, int64_t size, int count) {
  constexpr int kBlock = DistanceRows::kBlock;
  if (count > kBlock) return kInfinity;
  float least[kBlock];
  int ranks[kBlock];
  std::copy_n(squares, kBlock, least);
  for (int64_t first = kBlock; first < size; first += kBlock) {
    for (int k = 0; k < kBlock; k += kWidth)
      Store(least + k, Min(Load(least + k), Load(squares + first + k)));
  }
  Ranks(least, kBlock, ranks);
  return least[std::find(ranks, ranks + kBlock, count - 1) - ranks];
}

void Neighbors(const PcgenFeatures& queries, const PcgenFeatures& targets, int count,
               int* neighbors, const PcgenThreads& threads) {
  constexpr int kMostToRank = 128;
  const auto finite = [](const PcgenFeatures& clouds) {
    bool all = true;
    for (int item = 0; item < clouds.batch; ++item) {
      all &= AllFinite(FeaturesAt(clouds, item, 0), clouds.points);
    }
    return all;
  };
  // A tree repays its building only if many queries each want a small share of many points.
  if (targets.width == 3 && targets.points / 64 >= std::max(count, 64) && queries.points >= 128 &&
      finite(queries) && finite(targets)) {
    return ParallelFor(threads, queries.batch, [&](int item) {
      TreeNeighbors(FeaturesAt(queries, item, 0), queries.points, FeaturesAt(targets, item, 0),
                    targets.points, count, neighbors + int64_t{item} * queries.points * count,
                    threads);
    });
  }
  const size_t room = size_t{2} * DistanceRows::kBlock + targets.points;
  DistanceRows::ForEach(queries, targets, threads, [&] {
    return [&, places = std::vector<int>(room), values = std::vector<float>(room)](
               int64_t query, const float* squares, int64_t size) mutable {
      const float threshold = Threshold(squares, size, count);
      int found = 0;
      for (int first = 0; first < size; first += kWidth) {
        const unsigned lanes = Lanes(Load(squares + first) <= threshold);
        Store(&places[found], Packed(reinterpret_cast<Floats>(LaneNumbers() + first), lanes));
        found += __builtin_popcount(lanes);
      }
      int* const output = neighbors + query * count;
      if (found > kMostToRank) {
        std::partial_sort(&places[0], &places[count], &places[found], [&](int i, int j) {
          return squares[i] < squares[j] || (squares[i] == squares[j] && i < j);
        });
        std::copy_n(places.data(), count, output);
        return;
      }
      int ranks[kMostToRank], sorted[kMostToRank];
      for (int k = 0; k < found; ++k) values[k] = squares[places[k]];
      Ranks(values.data(), found, ranks);
      for (int k = 0; k < found; ++k) sorted[ranks[k]] = places[k];
      std::copy_n(sorted, count, output);
    };
  });
}

void BallQuery(const PcgenFeatures& queries, const PcgenFeatures& targets, float radius, int count,
               int* neighbors, const PcgenThreads& threads) {
  DistanceRows::ForEach(queries, targets, threads, [&] {
    return [&, places = std::vector<int>(count + kWidth)](int64_t query, const float* squares,
                                                          int64_t size) mutable {
      int found = 0;
      for (int first = 0; first < size && found < count; first += kWidth) {
        const unsigned lanes = Lanes(Load(squares + first) < radius * radius);
        Store(&places[found], Packed(reinterpret_cast<Floats>(LaneNumbers() + first), lanes));
        found += __builtin_popcount(lanes);
      }
      for (int k = 0; k < count; ++k) {
        neighbors[query * count + k] = found ? places[k < found ? k : 0] : kNoPoint;
      }
    };
  });
}

void BestNeighbors(const PcgenFeatures& features, const int* neighbors, int count, int* best,
                   const PcgenThreads& threads) {
  const int width = features.width, points = features.points;
  ParallelFor(threads, features.batch, [&](int item) {
    std::vector<float> greatest(width);
    for (int64_t row = int64_t{item} * points; row < (item + 1LL) * points; ++row) {
      int* __restrict const winners = best + row * width;
      float* __restrict const leads = greatest.data();
      for (int k = 0; k < count; ++k) {
        const int neighbor = std::clamp(neighbors[row * count + k], 0, points - 1);
        const float* __restrict const values = FeaturesAt(features, item, neighbor);
        int c = 0;
        for (; c + kWidth <= width; c += kWidth) {
          const Ints wins = (Load(values + c) > Load(leads + c)) | -(k == 0);
          Store(leads + c, wins ? Load(values + c) : Load(leads + c));
          Store(winners + c, wins ? Splat(neighbor) : Load(winners + c));
        }
        for (; c < width; ++c) {
          if (k == 0 || values[c] > leads[c]) leads[c] = values[c], winners[c] = neighbor;
        }
      }
    }
  });
}

}  // namespace
}  // namespace pcgen::cpu
