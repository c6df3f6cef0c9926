// Attention and its first two derivatives, a few queries at a time, so that no [N, N] is stored.
// Under a maximum few queries get any gradient, and the derivatives pass over the others.
#pragma once

#include "exponential.h"
#include "matrix.h"
#include "pooling.h"

namespace pcgen::cpu {
namespace {

constexpr int kQueriesAtATime = 24;

inline Factors CloudOf(const PcgenFeatures& shape, const float* values, int item) {
  return {values + int64_t{item} * shape.points * shape.width, shape.points, shape.width,
          shape.width, 1};
}

inline void WriteTransposed(const Matrix& from, float* all, int item) {
  float* to = all + int64_t{item} * from.rows * from.columns;
  for (int c = 0; c < from.columns; ++c) {
    for (int r = 0; r < from.rows; ++r) *to++ = from.Numbers(r)[c];
  }
}

// Some of one cloud's queries, by their places.
struct Block {
  int item, points;
  const int* places;
  int size;

  Factors Read(const float* all, Matrix& rows) const {
    for (int r = 0; r < size; ++r) std::copy_n(all + At(r, rows), rows.columns, rows.Numbers(r));
    return rows.Top(size);
  }
  void Write(const Matrix& rows, float* all) const {
    for (int r = 0; r < size; ++r) std::copy_n(rows.Numbers(r), rows.columns, all + At(r, rows));
  }
  int64_t At(int row, const Matrix& rows) const {
    return (int64_t{item} * points + places[row]) * rows.columns;
  }
};

inline float DotOfRows(const Matrix& a, const Matrix& b, int row) {
  Floats sum{};
  for (int v = 0; v < a.vectors; ++v) sum = MulAdd(a.Row(row)[v], b.Row(row)[v], sum);
  return SumOfLanes(sum)[0];
}

// One cloud, and what both derivatives need of the present block.
struct Attending {
  Attending(const PcgenAttention& inputs, int item)
      : inputs(inputs),
        item(item),
        key_columns(CloudOf(inputs.keys, inputs.keys.values, item).Transposed()),
        values(CloudOf(inputs.values, inputs.values.values, item)) {}

  // Calls `work` on blocks of the queries that are `wanted`, with their `weights` worked out.
  template <typename Wanted, typename Work>
  void InBlocks(Wanted wanted, Work work) {
    std::vector<int> places;
    for (int i = 0; i < inputs.queries.points; ++i) {
      if (wanted(i)) places.push_back(i);
    }
    for (size_t first = 0; first < places.size(); first += kQueriesAtATime) {
      const int size = std::min<size_t>(kQueriesAtATime, places.size() - first);
      const Block block{item, inputs.queries.points, &places[first], size};
      weights.SetProduct(block.Read(inputs.queries.values, queries), key_columns);
      for (int r = 0; r < size; ++r) Softmax(r);
      work(block);
    }
  }

  void Softmax(int row) {
    std::fill(weights.Numbers(row) + weights.columns,
              weights.Numbers(row) + weights.vectors * kWidth, -kInfinity);
    Floats *logits = weights.Row(row), greatest = Splat(-kInfinity), total{};
    for (int v = 0; v < weights.vectors; ++v) greatest = Max(greatest, logits[v]);
    greatest = GreatestLane(greatest);
    for (int v = 0; v < weights.vectors; ++v) {
      total += logits[v] = Exp2((logits[v] - greatest) * (1 / kLn2));
    }
    const Floats scale = 1 / SumOfLanes(total);
    for (int v = 0; v < weights.vectors; ++v) logits[v] *= scale;
  }

  // Takes from each row its mean under the weights.
  void Centre(Matrix& rows, int row) const {
    const float mean = DotOfRows(weights, rows, row);
    for (int v = 0; v < rows.vectors; ++v) rows.Row(row)[v] -= mean;
  }

  void Weigh(Matrix& rows, int row) const {
    for (int v = 0; v < rows.vectors; ++v) rows.Row(row)[v] *= weights.Row(row)[v];
  }

  bool HasGradient(const float* upstream, int query) const {
    const float* row = upstream + (int64_t{item} * inputs.queries.points + query) * values.columns;
    return std::any_of(row, row + values.columns, [](float x) { return x != 0; });
  }

  Matrix LikeQueries() const { return {kQueriesAtATime, inputs.keys.width}; }
  Matrix LikeResults() const { return {kQueriesAtATime, inputs.values.width}; }
  Matrix LikeWeights() const { return {kQueriesAtATime, inputs.keys.points}; }

  const PcgenAttention inputs;
  const int item;
  const Matrix key_columns, values;
  Matrix queries = LikeQueries(), weights = LikeWeights();
};

// What the gradient of the results becomes in the keys and the values, as columns.
struct Backward : Attending {
  Backward(const PcgenAttention& inputs, int item, const PcgenAttentionSlopes& slopes)
      : Attending(inputs, item), slopes(slopes) {
    const int64_t size = int64_t{inputs.queries.points} * inputs.queries.width;
    std::fill_n(slopes.queries + item * size, size, 0.0f);
  }

  void Finish() const {
    WriteTransposed(of_keys, slopes.keys, item);
    WriteTransposed(of_values, slopes.values, item);
  }

  const PcgenAttentionSlopes slopes;
  const Matrix keys{key_columns.Top(key_columns.rows).Transposed()},
      value_columns{values.Top(values.rows).Transposed()};
  Matrix of_keys{keys.columns, keys.rows}, of_values{values.columns, values.rows};
  Matrix of_queries = LikeQueries(), of_results = LikeResults(), of_logits = LikeWeights();
};

void Attend(const PcgenAttention& inputs, float* results, const PcgenThreads& threads) {
  ParallelFor(threads, inputs.queries.batch, [&](int item) {
    Attending a(inputs, item);
    Matrix rows = a.LikeResults();
    const auto work = [&](const Block& block) {
      rows.SetProduct(a.weights.Top(block.size), a.values);
      block.Write(rows, results);
    };
    a.InBlocks([](int) { return true; }, work);
  });
}

void AttentionSlopes(const PcgenAttention& inputs, const float* upstream,
                     const PcgenAttentionSlopes& slopes, const PcgenThreads& threads) {
  ParallelFor(threads, inputs.queries.batch, [&](int item) {
    Backward b(inputs, item, slopes);
    const auto work = [&](const Block& block) {
      const int size = block.size;
      const Factors given = block.Read(upstream, b.of_results);
      b.of_values.AddProduct(given.Transposed(), b.weights);
      b.of_logits.SetProduct(given, b.value_columns);
      for (int r = 0; r < size; ++r) b.Centre(b.of_logits, r), b.Weigh(b.of_logits, r);
      b.of_keys.AddProduct(b.queries.Top(size).Transposed(), b.of_logits);
      b.of_queries.SetProduct(b.of_logits.Top(size), b.keys);
      block.Write(b.of_queries, slopes.queries);
    };
    b.InBlocks([&](int query) { return b.HasGradient(upstream, query); }, work);
    b.Finish();
  });
}

// Each matrix with `moved` in its name is the rate of change of its namesake.
void AttentionChanges(const PcgenAttention& inputs, const float* upstream,
                      const PcgenAttention& moves, const PcgenAttentionSlopes& slopes,
                      float* results, const PcgenThreads& threads) {
  ParallelFor(threads, inputs.queries.batch, [&](int item) {
    Backward b(inputs, item, slopes);
    const Factors key_moves = CloudOf(inputs.keys, moves.keys.values, item),
                  value_moves = CloudOf(inputs.values, moves.values.values, item);
    const Matrix moved_keys(key_moves), moved_key_columns(key_moves.Transposed()),
        moved_values(value_moves), moved_value_columns(value_moves.Transposed());
    Matrix moved_queries = b.LikeQueries(), moved_results = b.LikeResults(),
           moved_weights = b.LikeWeights(), moved_of_logits = b.LikeWeights();

    const auto forward = [&](const Block& block) {
      const int size = block.size;
      moved_weights.SetProduct(block.Read(moves.queries.values, moved_queries), b.key_columns);
      moved_weights.AddProduct(b.queries.Top(size), moved_key_columns);
      for (int r = 0; r < size; ++r) b.Centre(moved_weights, r), b.Weigh(moved_weights, r);
      moved_results.SetProduct(moved_weights.Top(size), b.values);
      moved_results.AddProduct(b.weights.Top(size), moved_values);
      block.Write(moved_results, results);
    };
    const auto forward_and_back = [&](const Block& block) {
      forward(block);
      const int size = block.size;
      const Factors given = block.Read(upstream, b.of_results);
      b.of_values.AddProduct(given.Transposed(), moved_weights);
      b.of_logits.SetProduct(given, b.value_columns);
      moved_of_logits.SetProduct(given, moved_value_columns);
      for (int r = 0; r < size; ++r) {
        b.Centre(b.of_logits, r);
        const float moved_mean = DotOfRows(b.of_results, moved_results, r);
        for (int v = 0; v < b.weights.vectors; ++v) {
          Floats& moved = moved_of_logits.Row(r)[v];
          moved = MulAdd(moved_weights.Row(r)[v], b.of_logits.Row(r)[v],
                         b.weights.Row(r)[v] * (moved - moved_mean));
        }
        b.Weigh(b.of_logits, r);
      }
      b.of_keys.AddProduct(b.queries.Top(size).Transposed(), moved_of_logits);
      b.of_keys.AddProduct(moved_queries.Top(size).Transposed(), b.of_logits);
      b.of_queries.SetProduct(moved_of_logits.Top(size), b.keys);
      b.of_queries.AddProduct(b.of_logits.Top(size), moved_keys);
      block.Write(b.of_queries, slopes.queries);
    };
    b.InBlocks([&](int query) { return b.HasGradient(upstream, query); }, forward_and_back);
    b.InBlocks([&](int query) { return !b.HasGradient(upstream, query); }, forward);
    b.Finish();
  });
}

}  // namespace
}  // namespace pcgen::cpu
