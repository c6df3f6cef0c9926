// The likelihood of points under a mixture of Gaussians, with its gradient from the same pass.
// A Gaussian is in each lane. Few matter to a point, so most vectors need no exponential.
#pragma once

#include "exponential.h"

namespace pcgen::cpu {
namespace {

constexpr float kLog2OfGaussianScale = -3.9772442f;  // (2 pi)^-1.5
// A Gaussian with less than 2^-16 of the greatest one's density at a point is left out there.
constexpr float kFaintest = -16;
constexpr int kPointsAtATime = 4;

// A lower triangular matrix in each lane.
struct Triangle {
  Floats xx, yx, yy, zx, zy, zz;

  Points Times(const Points& p) const {
    return {xx * p.x, MulAdd(yx, p.x, yy * p.y), MulAdd(zx, p.x, MulAdd(zy, p.y, zz * p.z))};
  }
  Points TransposeTimes(const Points& p) const {
    return {Dot({xx, yx, zx}, p), MulAdd(yy, p.y, zy * p.z), zz * p.z};
  }
};

// At a point p, the weighted density is 2^(peak - |whitening * (p - centre)|^2).
struct Gaussians {
  Points centre;
  Triangle whitening;
  Floats peak;

  Points Whitened(const Points& p) const { return whitening.Times(p - centre); }
};

// Sums over the points, by each Gaussian's part in them, of 1, w and w * w^T for whitened offsets
// w.
struct Moments {
  Floats mass;
  Points first;
  Triangle second;

  void Add(Floats part, const Points& w) {
    const Points v{part * w.x, part * w.y, part * w.z};
    mass += part;
    first = {first.x + v.x, first.y + v.y, first.z + v.z};
    const Triangle& s = second;
    second = {MulAdd(v.x, w.x, s.xx), MulAdd(v.y, w.x, s.yx), MulAdd(v.y, w.y, s.yy),
              MulAdd(v.z, w.x, s.zx), MulAdd(v.z, w.y, s.zy), MulAdd(v.z, w.z, s.zz)};
  }
};

// One vector's columns of a mixture. Lanes past the end have no weight.
struct Columns {
  Floats rows[kPcgenGaussianRows] = {};

  Columns(const float* mixture, int count, int first) {
    rows[12] = Splat(-kInfinity);
    for (int row = 0; row < kPcgenGaussianRows; ++row) {
      std::memcpy(rows + row, mixture + int64_t{row} * count + first,
                  sizeof(float) * std::min(kWidth, count - first));
    }
  }
  Points Vector(int index) const {
    return {rows[3 * index], rows[3 * index + 1], rows[3 * index + 2]};
  }
  Points Across(int axis) const { return {rows[3 + axis], rows[6 + axis], rows[9 + axis]}; }
};

// Whitened offsets are shortened by this, so that their squares are powers of 2 and not of e.
constexpr float kShortening = 0.84932180f;  // (2 ln 2)^-0.5

inline Gaussians Prepared(const Columns& columns, float blur) {
  // The covariance's Cholesky factor, whose diagonal only rounding could bring below the blur.
  const Points x = columns.Across(0), y = columns.Across(1), z = columns.Across(2);
  const Floats least = Splat(blur * blur), zero{};
  const Floats xx = 1 / Sqrt(Dot(x, x) + least), yx = Dot(y, x) * xx, zx = Dot(z, x) * xx;
  const Floats yy = 1 / Sqrt(Max(zero, Dot(y, y) - yx * yx) + least);
  const Floats zy = (Dot(z, y) - zx * yx) * yy;
  const Floats zz = 1 / Sqrt(Max(zero, Dot(z, z) - zx * zx - zy * zy) + least);

  Floats peak = columns.rows[12] / kLn2 + kLog2OfGaussianScale;
  for (int lane = 0; lane < kWidth; ++lane) peak[lane] += std::log2(xx[lane] * yy[lane] * zz[lane]);
  const Floats a = kShortening * xx, b = kShortening * yy, c = kShortening * zz;
  return {
      columns.Vector(0), {a, -yx * yy * a, b, (yx * yy * zy - zx) * zz * a, -zy * zz * b, c}, peak};
}

inline void WriteSlopes(const Columns& columns, const Gaussians& gaussians, const Moments& moments,
                        int count, int first, float* slopes) {
  const auto write = [&](int row, Floats values) {
    std::memcpy(slopes + int64_t{row} * count + first, &values,
                sizeof(float) * std::min(kWidth, count - first));
  };
  const auto write_unwhitened = [&](int index, const Points& whitened) {
    const Points slope = gaussians.whitening.TransposeTimes(whitened);
    const float scale = 2 * kLn2;
    write(3 * index, scale * slope.x), write(3 * index + 1, scale * slope.y);
    write(3 * index + 2, scale * slope.z);
  };
  write_unwhitened(0, moments.first);
  const Triangle& s = moments.second;
  for (int index = 1; index <= 3; ++index) {
    const Points a = gaussians.whitening.Times(columns.Vector(index));
    write_unwhitened(index, {2 * kLn2 * Dot({s.xx, s.yx, s.zx}, a) - moments.mass * a.x,
                             2 * kLn2 * Dot({s.yx, s.yy, s.zy}, a) - moments.mass * a.y,
                             2 * kLn2 * Dot({s.zx, s.zy, s.zz}, a) - moments.mass * a.z});
  }
  write(12, moments.mass);
}

class MixtureFit {
 public:
  MixtureFit(const float* mixture, const PcgenMixtures& all)
      : mixture_(mixture),
        count_(all.count),
        vectors_((count_ + kWidth - 1) / kWidth),
        background_(std::log2(all.background)),
        gaussians_(new Gaussians[vectors_]),
        moments_(new Moments[vectors_]()),
        exponents_(new Exponents[vectors_]),
        near_(vectors_) {
    for (int v = 0; v < vectors_; ++v) {
      gaussians_[v] = Prepared(Columns(mixture, count_, v * kWidth), all.blur);
    }
  }

  // Takes up to kPointsAtATime points, which then share each load of a Gaussian.
  double Add(const float* coordinates, const float* shares, int count) {
    Points points[kPointsAtATime];
    Floats greatest[kPointsAtATime];
    for (int k = 0; k < kPointsAtATime; ++k) {
      const float* p = coordinates + 3 * std::min(k, count - 1);
      points[k] = Splat(p[0], p[1], p[2]), greatest[k] = Splat(background_);
    }
    for (int v = 0; v < vectors_; ++v) {
      const Gaussians own = gaussians_[v];
#pragma GCC unroll 4
      for (int k = 0; k < kPointsAtATime; ++k) {
        const Points w = own.Whitened(points[k]);
        const Floats exponent = MulAdd(-w.z, w.z, MulAdd(-w.y, w.y, MulAdd(-w.x, w.x, own.peak)));
        exponents_[v].of[k] = exponent, greatest[k] = Max(exponent, greatest[k]);
      }
    }
    double sum = 0;
    for (int k = 0; k < count; ++k) {
      sum += shares[k] * Share(points[k], k, GreatestLane(greatest[k]), shares[k]);
    }
    return sum;
  }

  void Write(float* slopes) const {
    for (int v = 0; v < vectors_; ++v) {
      const int first = v * kWidth;
      WriteSlopes(Columns(mixture_, count_, first), gaussians_[v], moments_[v], count_, first,
                  slopes);
    }
  }

 private:
  struct Exponents {
    Floats of[kPointsAtATime];
  };

  // Divides a point's share among the Gaussians, and returns its log density.
  float Share(const Points& point, int k, Floats greatest, float share) {
    int found = 0;
    const Floats faintest = greatest + kFaintest;
    for (int v = 0; v < vectors_; ++v) {
      near_[found] = v;
      found += Lanes(exponents_[v].of[k] > faintest) != 0;
    }
    Floats totals{};
    for (int i = 0; i < found; ++i) {
      Floats& value = exponents_[near_[i]].of[k];
      totals += value = Exp2(value - greatest);
    }
    const Floats total = SumOfLanes(totals) + Exp2(background_ - greatest), scale = share / total;
    for (int i = 0; i < found; ++i) {
      const int v = near_[i];
      moments_[v].Add(scale * exponents_[v].of[k], gaussians_[v].Whitened(point));
    }
    return kLn2 * greatest[0] + std::log(total[0]);
  }

  const float* mixture_;
  const int count_, vectors_;
  const float background_;
  const std::unique_ptr<Gaussians[]> gaussians_;
  const std::unique_ptr<Moments[]> moments_;
  const std::unique_ptr<Exponents[]> exponents_;
  std::vector<int> near_;
};

inline bool AllFinite(const float* values, int64_t count) {
  int others = 0;
  for (int64_t i = 0; i < count; ++i) others |= !(std::fabs(values[i]) < kInfinity);
  return !others;
}

void Likelihood(const PcgenFeatures& clouds, const float* shares, const PcgenMixtures& mixtures,
                float* sums, float* slopes, const PcgenThreads& threads) {
  const int64_t size = int64_t{kPcgenGaussianRows} * mixtures.count, n = clouds.points;
  ParallelFor(threads, clouds.batch, [&](int cloud) {
    const float *mixture = mixtures.values + cloud * size,
                *points = CloudAt(clouds.values, n, cloud);
    // The search for the greatest density would pass over a NaN.
    if (!AllFinite(mixture, size) || !AllFinite(points, 3 * n)) {
      sums[cloud] = NAN;
      std::fill_n(slopes + cloud * size, size, NAN);
      return;
    }
    MixtureFit fit(mixture, mixtures);
    double sum = 0;
    for (int64_t i = 0; i < n; i += kPointsAtATime) {
      sum +=
          fit.Add(points + 3 * i, shares + cloud * n + i, std::min<int64_t>(kPointsAtATime, n - i));
    }
    sums[cloud] = static_cast<float>(sum);
    fit.Write(slopes + cloud * size);
  });
}

}  // namespace
}  // namespace pcgen::cpu
