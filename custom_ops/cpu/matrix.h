// Small matrices whose rows are whole vectors, and their product.
#pragma once

#include "simd.h"

namespace pcgen::cpu {
namespace {

// A matrix that is read one number at a time, so it may as well be transposed.
struct Factors {
  const float* values;
  int rows, columns;
  int64_t row_step, column_step;

  float At(int row, int column) const { return values[row * row_step + column * column_step]; }
  Factors Transposed() const { return {values, columns, rows, column_step, row_step}; }
};

// It starts at 0, and so does the padding of each row.
class Matrix {
 public:
  // An odd number of vectors to a row spreads a column over the cache's sets.
  Matrix(int rows, int columns)
      : rows(rows),
        columns(columns),
        vectors(DivideUp(columns, kWidth)),
        step_(vectors | 1),
        values_(new Vector[rows * step_]()) {}

  explicit Matrix(const Factors& from) : Matrix(from.rows, from.columns) {
    for (int r = 0; r < rows; ++r) {
      for (int c = 0; c < columns; ++c) Numbers(r)[c] = from.At(r, c);
    }
  }

  Floats* Row(int row) const { return &values_[row * step_].lanes; }
  float* Numbers(int row) const { return reinterpret_cast<float*>(Row(row)); }
  Factors Top(int count) const { return {Numbers(0), count, columns, step_ * kWidth, 1}; }

  void SetProduct(const Factors& a, const Matrix& b) { Multiply(a, b, false); }
  void AddProduct(const Factors& a, const Matrix& b) { Multiply(a, b, true); }

  const int rows, columns, vectors;

 private:
  struct alignas(4 * kWidth) Vector {
    Floats lanes;
  };
  // A tile fills the registers, and a strip of b that is so deep stays in the first cache.
  static constexpr int kTileRows = 6, kTileVectors = kWidth == 16 ? 4 : 2, kDepth = 64;

  void Multiply(const Factors& a, const Matrix& b, bool add) {
    for (int k = 0; k < a.columns; k += kDepth) {
      const Factors part{a.values + k * a.column_step, a.rows, std::min(kDepth, a.columns - k),
                         a.row_step, a.column_step};
      int v = 0;
      for (; v + kTileVectors <= vectors; v += kTileVectors) {
        Strip<kTileVectors>(part, b, k, v, add || k);
      }
      for (; v + 2 <= vectors; v += 2) Strip<2>(part, b, k, v, add || k);
      if (v < vectors) Strip<1>(part, b, k, v, add || k);
    }
  }

  template <int kVectors>
  void Strip(const Factors& a, const Matrix& b, int first_k, int first_v, bool add) {
    int r = 0;
    for (; r + kTileRows <= a.rows; r += kTileRows) {
      Tile<kTileRows, kVectors>(a, b, r, first_k, first_v, add);
    }
    for (; r + 2 <= a.rows; r += 2) Tile<2, kVectors>(a, b, r, first_k, first_v, add);
    if (r < a.rows) Tile<1, kVectors>(a, b, r, first_k, first_v, add);
  }

  template <int kRows, int kVectors>
  void Tile(const Factors& a, const Matrix& b, int first_r, int first_k, int first_v, bool add) {
    Floats sums[kRows][kVectors];
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v)
        sums[r][v] = add ? Row(first_r + r)[first_v + v] : Floats{};
    }
    const float* factors = a.values + first_r * a.row_step;
    const Floats* theirs = b.Row(first_k) + first_v;
    for (int k = 0; k < a.columns; ++k, factors += a.column_step, theirs += b.step_) {
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) {
        const Floats factor = Splat(factors[r * a.row_step]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) sums[r][v] = MulAdd(factor, theirs[v], sums[r][v]);
      }
    }
#pragma GCC unroll 6
    for (int r = 0; r < kRows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) Row(first_r + r)[first_v + v] = sums[r][v];
    }
  }

  const int64_t step_;
  const std::unique_ptr<Vector[]> values_;
};

}  // namespace
}  // namespace pcgen::cpu
