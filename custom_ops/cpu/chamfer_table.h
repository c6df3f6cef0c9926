// Exact one-way Chamfer distances from many clouds to many.
//
// The points of all sources share one k-d tree, whose boxes are therefore tiny. A target goes down
// that tree as a list of its points, which loses at each box those that are nowhere in it the
// nearest. At a leaf a dozen are left, and they serve the points of many sources at once.
#pragma once

#include "kd_order.h"

namespace pcgen::cpu {
namespace {

class PointPool {
 public:
  static constexpr int kLeaf = 64, kFanOut = 4;

  struct alignas(64) Leaf {
    float x[kLeaf], y[kLeaf], z[kLeaf];
    int source[kLeaf];
  };

  // Copies of the last point fill the last leaf, and belong to the source after the last.
  PointPool(const PcgenSet& sources, const PcgenThreads& threads) {
    std::vector<Row> rows = RowsOf(sources.clouds, sources.count * sources.points);
    for (Row& row : rows) row.index /= sources.points;
    Order(rows, threads);
    Row filler = rows.back();
    filler.index = sources.count;
    leaves.resize(DivideUp(static_cast<int>(rows.size()), kLeaf));
    rows.resize(leaves.size() * kLeaf, filler);
    boxes.emplace_back();
    for (size_t number = 0; number < leaves.size(); ++number) {
      const Row* own = &rows[number * kLeaf];
      Leaf& leaf = leaves[number];
      for (int k = 0; k < kLeaf; ++k) {
        leaf.x[k] = own[k].position[0], leaf.y[k] = own[k].position[1];
        leaf.z[k] = own[k].position[2], leaf.source[k] = own[k].index;
      }
      boxes[0].push_back(BoxOf(own, kLeaf));
    }
    while (boxes.back().size() > 1) boxes.push_back(Merged(boxes.back()));
  }

  std::vector<Leaf> leaves;
  // boxes[0] are those of the leaves; the last level is the root alone.
  std::vector<std::vector<Box>> boxes;

 private:
  static void Order(std::vector<Row>& rows, const PcgenThreads& threads) {
    const int size = static_cast<int>(rows.size());
    int part = kLeaf;
    while (size / part > 32) part *= 2;
    rows = KdOrdered(std::move(rows), {2, part});
    ParallelFor(threads, DivideUp(size, part), [&](int number) {
      const auto first = rows.begin() + number * part;
      const std::vector<Row> ordered =
          KdOrdered({first, first + std::min(part, size - number * part)}, {2, kLeaf});
      std::copy(ordered.begin(), ordered.end(), first);
    });
  }

  static std::vector<Box> Merged(const std::vector<Box>& children) {
    std::vector<Box> parents;
    for (size_t child = 0; child < children.size(); ++child) {
      if (child % kFanOut == 0) parents.push_back(children[child]);
      Box& box = parents.back();
      box = {Min(box.low, children[child].low), Max(box.high, children[child].high)};
    }
    return parents;
  }
};

// One target's way down the tree.
class Descent {
 public:
  Descent(const PointPool& pool, int sources, const float* target, int size)
      : pool_(pool), sums_(sources + 1), lists_(pool.boxes.size() + 1) {
    for (Candidates& list : lists_) {
      for (auto* axis : {&list.x, &list.y, &list.z}) axis->resize(size + kWidth);
    }
    Candidates& all = lists_.back();
    for (int j = 0; j < size; ++j, target += 3) {
      all.x[j] = target[0], all.y[j] = target[1], all.z[j] = target[2];
    }
    all.size = size;
    Visit(static_cast<int>(pool.boxes.size()) - 1, 0);
  }

  double sum(int source) const { return sums_[source]; }

 private:
  struct Candidates {
    std::vector<float> x, y, z;
    int size = 0;

    Points Lanes(int first) const { return {Load(&x[first]), Load(&y[first]), Load(&z[first])}; }
    Points Point(int j) const { return Splat(x[j], y[j], z[j]); }
  };

  void Visit(int level, int number) {
    Narrow(lists_[level + 1], pool_.boxes[level][number], lists_[level]);
    if (level == 0) return Measure(pool_.leaves[number], lists_[0]);
    const int children = static_cast<int>(pool_.boxes[level - 1].size());
    const int end = std::min(children, (number + 1) * PointPool::kFanOut);
    for (int child = number * PointPool::kFanOut; child < end; ++child) Visit(level - 1, child);
  }

  // Keeps the leader, which is nearest to the box's centre, and whoever beats it at some corner.
  void Narrow(const Candidates& from, const Box& box, Candidates& to) {
    const Float4 middle = (box.low + box.high) / 2;
    // A little larger, for rounding.
    const Float4 side = 2.00001f * Max(box.high - middle, middle - box.low);
    const Points centre = Splat(middle[0], middle[1], middle[2]);
    const Points sides = Splat(side[0], side[1], side[2]);
    const int size = from.size;
    Floats least = Splat(kInfinity);
    Ints nearest{};
    for (int first = 0; first < size; first += kWidth) {
      const Floats squared = LaneNumbers() < size - first
                                 ? SquaredDistance(centre, from.Lanes(first))
                                 : Splat(kInfinity);
      nearest = squared < least ? Splat(first) : nearest;
      least = Min(least, squared);
    }
    const int lane = LowestBit(Lanes(least == LeastLane(least))), leader = nearest[lane] + lane;
    const Points leading = from.Point(leader);
    to.x[0] = leading.x[0], to.y[0] = leading.y[0], to.z[0] = leading.z[0];
    int kept = 1;
    for (int first = 0; first < size; first += kWidth) {
      const Points own = from.Lanes(first), way = own - leading;
      const Floats reach = Dot({Abs(way.x), Abs(way.y), Abs(way.z)}, sides);
      // A difference of squares, as a product: subtracting them would fail in a large box.
      const Floats lag = Dot(way, (own - centre) - (centre - leading));
      const unsigned lanes = Lanes((lag < reach) & (LaneNumbers() < size - first));
      Store(&to.x[kept], Packed(own.x, lanes));
      Store(&to.y[kept], Packed(own.y, lanes));
      Store(&to.z[kept], Packed(own.z, lanes));
      kept += __builtin_popcount(lanes);
    }
    to.size = kept;
  }

  void Measure(const PointPool::Leaf& leaf, const Candidates& candidates) {
    constexpr int kVectors = PointPool::kLeaf / kWidth;
    Floats least[kVectors];
    for (int v = 0; v < kVectors; ++v) least[v] = Splat(kInfinity);
    for (int j = 0; j < candidates.size; ++j) {
      const Points point = candidates.Point(j);
      for (int v = 0, k = 0; v < kVectors; ++v, k += kWidth) {
        const Points own{Load(leaf.x + k), Load(leaf.y + k), Load(leaf.z + k)};
        least[v] = Min(least[v], SquaredDistance(own, point));
      }
    }
    float squares[PointPool::kLeaf];
    for (int v = 0; v < kVectors; ++v) Store(squares + v * kWidth, least[v]);
    double* const sums = sums_.data();
    for (int k = 0; k < PointPool::kLeaf; ++k) sums[leaf.source[k]] += squares[k];
  }

  const PointPool& pool_;
  std::vector<double> sums_;
  // One list for the box being visited at each level, and last the whole target.
  std::vector<Candidates> lists_;
};

void ChamferTable(const PcgenSet& sources, const PcgenSet& targets, float* means,
                  const PcgenThreads& threads) {
  const PointPool pool(sources, threads);
  ParallelFor(threads, targets.count, [&](int target) {
    const float* points = CloudAt(targets.clouds, targets.points, target);
    const Descent descent(pool, sources.count, points, targets.points);
    float* row = means + int64_t{target} * sources.count;
    for (int source = 0; source < sources.count; ++source) {
      row[source] = static_cast<float>(descent.sum(source) / sources.points);
    }
  });
}

}  // namespace
}  // namespace pcgen::cpu
