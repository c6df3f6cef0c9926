// Max and mean pooling over a wide last layer, without storing that layer.
#pragma once

#include "kd_order.h"

namespace pcgen::cpu {
namespace {

void SpatialOrder(const PcgenFeatures& clouds, int* order, const PcgenThreads& threads) {
  ParallelFor(threads, clouds.batch, [&](int item) {
    std::vector<Row> rows = RowsOf(FeaturesAt(clouds, item), clouds.points);
    if (AllFinite(FeaturesAt(clouds, item), clouds.points))
      rows = KdOrdered(std::move(rows), {2, 4});
    for (int i = 0; i < clouds.points; ++i)
      order[int64_t{item} * clouds.points + i] = rows[i].index;
  });
}

// A matrix product whose blocks go straight from the registers into the winners and the masks.
class Router {
 public:
  // AVX-512 has twice as many registers.
  static constexpr int kRows = kWidth == 16 ? 8 : 4, kVectors = 3, kPanel = kVectors * kWidth;

  Router(const PcgenFeatures& features, const PcgenRoutes& routes)
      : panels(DivideUp(routes.channels, kPanel)),
        features_(features),
        routes_(routes),
        packed_(size_t{kPanel} * panels * (features.width + 1)) {
    for (int k = 0; k <= features.width; ++k) {
      const float* row = k ? routes.kernel + int64_t{k - 1} * routes.channels : routes.bias;
      for (int c = 0; c < routes.channels; ++c) {
        packed_[(int64_t{c / kPanel} * (features.width + 1) + k) * kPanel + c % kPanel] = row[c];
      }
    }
  }

  const int panels;

  void Route(int item, int first_panel, int end_panel) const {
    // So many points at a time that their features stay in the cache for all panels.
    constexpr int kWordsAtATime = 8;
    const int words = PcgenMaskWords(features_.points);
    std::vector<Leaders> leaders(end_panel - first_panel);
    for (int block = 0; block < words; block += kWordsAtATime) {
      for (int panel = first_panel; panel < end_panel; ++panel) {
        for (int word = block; word < std::min(words, block + kWordsAtATime); ++word) {
          RouteWord(item, panel, word, leaders[panel - first_panel]);
        }
      }
    }
    for (int c = first_panel * kPanel; c < std::min(end_panel * kPanel, routes_.channels); ++c) {
      const int winner = leaders[c / kPanel - first_panel].point[c % kPanel];
      routes_.winners[int64_t{item} * routes_.channels + c] = winner;
    }
  }

 private:
  struct Leaders {
    float value[kPanel];
    int point[kPanel] = {};
    Leaders() { std::fill_n(value, kPanel, -kInfinity); }
  };

  void RouteWord(int item, int panel, int word, Leaders& leaders) const {
    const int width = features_.width, points = features_.points;
    const float* const packed = &packed_[int64_t{panel} * (width + 1) * kPanel];
    int bits[kPanel] = {};
    for (int first = 32 * word; first < std::min(points, 32 * word + 32); first += kRows) {
      const float* rows[kRows];
      Floats values[kRows][kVectors];
#pragma GCC unroll 8
      for (int r = 0; r < kRows; ++r) {
        rows[r] = FeaturesAt(features_, item, std::min(first + r, points - 1));
        for (int v = 0; v < kVectors; ++v) values[r][v] = Load(packed + v * kWidth);
      }
      const float* weights = packed;
#pragma GCC unroll 2
      for (int64_t k = 0; k < width; ++k) {
        weights += kPanel;
        Floats weight[kVectors];
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) weight[v] = Load(weights + v * kWidth);
#pragma GCC unroll 8
        for (int r = 0; r < kRows; ++r) {
          const Floats feature = Splat(rows[r][k]);
#pragma GCC unroll 4
          for (int v = 0; v < kVectors; ++v)
            values[r][v] = MulAdd(feature, weight[v], values[r][v]);
        }
      }
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        Floats best = Load(leaders.value + v * kWidth);
        Ints winner = Load(leaders.point + v * kWidth), mask = Load(bits + v * kWidth);
#pragma GCC unroll 8
        for (int r = 0; r < kRows; ++r) {
          const Floats value = values[r][v];
          const Ints wins = (value > best) | (value != value);
          best = wins ? value : best;
          winner = wins ? Splat(std::min(first + r, points - 1)) : winner;
          mask |= (value > 0) & static_cast<int>(unsigned{first + r < points} << (first + r) % 32);
        }
        Store(leaders.value + v * kWidth, best);
        Store(leaders.point + v * kWidth, winner);
        Store(bits + v * kWidth, mask);
      }
    }
    if (!routes_.masks) return;
    for (int c = panel * kPanel; c < std::min((panel + 1) * kPanel, routes_.channels); ++c) {
      const int64_t mask = int64_t{item} * routes_.channels + c;
      routes_.masks[mask * PcgenMaskWords(points) + word] = bits[c % kPanel];
    }
  }

  const PcgenFeatures features_;
  const PcgenRoutes routes_;
  // For each panel of channels, the bias and then the kernel's rows.
  std::vector<float> packed_;
};

void Routes(const PcgenFeatures& features, const PcgenRoutes& routes, const PcgenThreads& threads) {
  if (features.batch == 0) return;
  const Router router(features, routes);
  const int parts = std::min(router.panels, DivideUp(4 * threads.count, features.batch));
  ParallelFor(threads, features.batch * parts, [&](int task) {
    const int part = task % parts;
    router.Route(task / parts, router.panels * part / parts, router.panels * (part + 1) / parts);
  });
}

// The runs of set bits in one item's masks: each is a first point, and the one after its last.
struct Runs {
  Runs(const int* masks, int channels, int words, int points) : starts(channels + 1) {
    for (int c = 0; c < channels; ++c) {
      size_t size = starts[c];
      if (edges.size() < size + 32 * words + 2) edges.resize(2 * (size + 32 * words + 2));
      uint32_t carry = 0;
      for (int word = 0; word < words; ++word) {
        const uint32_t bits = *masks++;
        for (uint32_t flips = bits ^ (bits << 1 | carry); flips; flips &= flips - 1) {
          edges[size++] = std::min(32 * word + LowestBit(flips), points);
        }
        carry = bits >> 31;
      }
      if (carry) edges[size++] = points;
      starts[c + 1] = size;
    }
  }

  std::vector<int> edges;
  std::vector<size_t> starts;
};

// So many features at a time that those of all points stay in the cache.
struct alignas(64) Strip {
  static constexpr int kSize = 32, kVectors = kSize / kWidth;
  Floats lanes[kVectors] = {};

  static Strip From(const float* values, int count) {
    Strip strip;
    count == kSize ? std::memcpy(strip.lanes, values, 4 * kSize)
                   : std::memcpy(strip.lanes, values, 4 * count);
    return strip;
  }
  void CopyTo(float* values, int count) const {
    const Strip copy = *this;
    count == kSize ? std::memcpy(values, copy.lanes, 4 * kSize)
                   : std::memcpy(values, copy.lanes, 4 * count);
  }
  void operator+=(const Strip& other) {
    for (int v = 0; v < kVectors; ++v) lanes[v] += other.lanes[v];
  }
  void operator-=(const Strip& other) {
    for (int v = 0; v < kVectors; ++v) lanes[v] -= other.lanes[v];
  }
};

// A run's sum is the difference of two running totals.
void MaskedSums(const PcgenFeatures& features, const int* masks, int channels, float* sums,
                const PcgenThreads& threads) {
  const int points = features.points, width = features.width, words = PcgenMaskWords(points);
  ParallelFor(threads, features.batch, [&](int item) {
    const Runs runs(masks + int64_t{item} * channels * words, channels, words, points);
    std::vector<Strip> totals(points + 1);
    for (int first = 0; first < width; first += Strip::kSize) {
      const int count = std::min(Strip::kSize, width - first);
      Strip total;
      for (int i = 0; i < points; ++i) {
        total += Strip::From(FeaturesAt(features, item, i) + first, count);
        totals[i + 1] = total;
      }
      for (int c = 0; c < channels; ++c) {
        Strip sum;
        for (size_t edge = runs.starts[c]; edge < runs.starts[c + 1]; edge += 2) {
          Strip run = totals[runs.edges[edge + 1]];
          run -= totals[runs.edges[edge]];
          sum += run;
        }
        sum.CopyTo(sums + (int64_t{item} * channels + c) * width + first, count);
      }
    }
  });
}

void MaskedSpread(const PcgenFeatures& sums, const int* masks, int words, float* features,
                  const PcgenThreads& threads) {
  const int channels = sums.points, width = sums.width, points = 32 * words;
  ParallelFor(threads, sums.batch, [&](int item) {
    const Runs runs(masks + int64_t{item} * channels * words, channels, words, points);
    for (int first = 0; first < width; first += Strip::kSize) {
      const int count = std::min(Strip::kSize, width - first);
      std::vector<Strip> changes(points + 1);
      for (int c = 0; c < channels; ++c) {
        const Strip sum = Strip::From(FeaturesAt(sums, item, c) + first, count);
        for (size_t edge = runs.starts[c]; edge < runs.starts[c + 1]; edge += 2) {
          changes[runs.edges[edge]] += sum;
          changes[runs.edges[edge + 1]] -= sum;
        }
      }
      Strip total;
      for (int i = 0; i < points; ++i) {
        total += changes[i];
        total.CopyTo(features + (int64_t{item} * points + i) * width + first, count);
      }
    }
  });
}

}  // namespace
}  // namespace pcgen::cpu
