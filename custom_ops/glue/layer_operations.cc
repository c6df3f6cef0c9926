// The rows of the table for the kernels on features.
#include "../layer_kernels.h"
#include "operations.h"

namespace pcgen {
namespace {

constexpr const char* kMisfit = "The shapes of the inputs do not fit together.";

PcgenFeatures FeaturesOf(const Call& c, int input) {
  const Shape& shape = c.shapes[input];
  return {Floats(c.inputs[input]), c.batch, static_cast<int>(shape[1]), static_cast<int>(shape[2])};
}

// The first inputs are [batch, n, ...] and [batch, m, ...].
const char* BatchSizes(Call* c, int inputs) {
  for (int i = 0; i < inputs; ++i) {
    const Shape& shape = c->shapes[i];
    if (shape.size() != 3 || shape[0] != c->shapes[0][0]) return kMisfit;
    if (shape[0] > kMostPoints || shape[1] < 1 || shape[1] > kMostPoints || shape[2] < 1 ||
        shape[2] > kMostPoints) {
      return "There must be from 1 to 2^28 points and features, and at most 2^28 clouds.";
    }
  }
  c->batch = static_cast<int>(c->shapes[0][0]);
  c->n = static_cast<int>(c->shapes[0][1]);
  c->m = static_cast<int>(c->shapes[inputs - 1][1]);
  return nullptr;
}

// Two batches of clouds, the indices, and perhaps weights for each source or for each pair.
const char* PartnerSizes(Call* c) {
  if (const char* problem = BatchSizes(c, 2)) return problem;
  const Shape each{c->batch, c->n}, &last = c->shapes.back();
  const bool clouds = c->shapes[0][2] == 3 && c->shapes[1][2] == 3;
  return clouds && c->shapes[2] == each && (last == each || last == Shape{c->batch}) ? nullptr
                                                                                     : kMisfit;
}

PcgenPartners PartnersOf(const Call& c, bool summed) {
  return {FeaturesOf(c, 0), FeaturesOf(c, 1), Ints(c.inputs[2]), c.option != 0, summed};
}

template <bool kSummed>
const char* PartnerDistances(const Call& c, PcgenThreads threads) {
  return pcgen_cpu_partner_distances(PartnersOf(c, kSummed), Floats(c.outputs[0]), threads);
}

const char* QuerySizes(Call* c) {
  if (const char* problem = BatchSizes(c, 2)) return problem;
  return c->shapes[0][2] == c->shapes[1][2] && c->option <= kMostPoints ? nullptr : kMisfit;
}

const char* NeighborSizes(Call* c) {
  if (const char* problem = QuerySizes(c)) return problem;
  return c->option > c->m ? "Cannot find more neighbors than there are points." : nullptr;
}

const char* BallSizes(Call* c) { return c->shapes[2].empty() ? QuerySizes(c) : kMisfit; }

const char* OneRowEach(Call* c) {
  if (const char* problem = BatchSizes(c, 2)) return problem;
  return c->n == c->m ? nullptr : kMisfit;
}

const char* OrderSizes(Call* c) {
  if (const char* problem = BatchSizes(c, 1)) return problem;
  return c->shapes[0][2] == 3 ? nullptr : kMisfit;
}

const char* RouteSizes(Call* c) {
  if (const char* problem = BatchSizes(c, 1)) return problem;
  const Shape& bias = c->shapes[2];
  if (bias.size() != 1 || bias[0] < 1 || bias[0] > kMostPoints) return kMisfit;
  c->m = static_cast<int>(bias[0]);
  return c->shapes[1] == Shape{c->shapes[0][2], c->m} ? nullptr : kMisfit;
}

const char* SumSizes(Call* c) {
  if (const char* problem = BatchSizes(c, 2)) return problem;
  return c->shapes[1][2] == PcgenMaskWords(c->n) ? nullptr : kMisfit;
}

const char* SpreadSizes(Call* c) {
  if (const char* problem = OneRowEach(c)) return problem;
  return 32 * c->shapes[1][2] <= kMostPoints ? nullptr : kMisfit;
}

// Features and picks; then columns, amounts or both. An input that is 0 is not there.
template <int kColumns, int kAmounts>
const char* PickSizes(Call* c) {
  if (const char* problem = BatchSizes(c, 1)) return problem;
  const Shape& picks = c->shapes[1];
  if (picks.size() != 2 || picks[0] != c->batch || picks[1] > kMostPoints) return kMisfit;
  c->m = static_cast<int>(picks[1]);
  if (kColumns && c->shapes[kColumns] != Shape{c->m, c->shapes[0][2]}) return kMisfit;
  return kAmounts && c->shapes[kAmounts] != picks ? kMisfit : nullptr;
}

PcgenPicks PicksOf(const Call& c) { return {FeaturesOf(c, 0), Ints(c.inputs[1]), c.m}; }

const char* LikelihoodSizes(Call* c) {
  if (const char* problem = BatchSizes(c, 2)) return problem;
  const bool fit = c->shapes[0][2] == 3 && c->m == kPcgenGaussianRows &&
                   c->shapes[2] == Shape{c->batch, c->n} && c->shapes[3].empty();
  return fit ? nullptr : kMisfit;
}

const char* SplatSizes(Call* c) {
  return c->option > 256 ? "A grid may have at most 256 nodes along a side." : OrderSizes(c);
}

Shapes GridShapes(const Call& c) { return {{c.Size(0, 0), c.Count() * c.Count() * c.Count()}}; }

const char* MoveSizes(Call* c) { return c->shapes[1] == c->shapes[0] ? SplatSizes(c) : kMisfit; }

const char* GridSizes(Call* c) {
  if (const char* problem = SplatSizes(c)) return problem;
  return c->shapes[1] == GridShapes(*c)[0] ? nullptr : kMisfit;
}

int Count(const Call& c) { return static_cast<int>(c.option); }
int LastSize(const Call& c, int input) { return static_cast<int>(c.shapes[input][2]); }
Shapes NeighborShapes(const Call& c) { return {{c.Size(0, 0), c.Size(0, 1), c.Count()}}; }
Shape ShapeOf(const Call& c, int input) {
  return {c.Size(input, 0), c.Size(input, 1), c.Size(input, 2)};
}

Shapes RouteShapes(const Call& c) {
  const int64_t batch = c.Size(0, 0), points = c.Size(0, 1), channels = c.Size(1, 1);
  const int64_t words = points == kUnknown ? kUnknown : PcgenMaskWords(points);
  return {{batch, channels}, {batch, channels, c.option ? words : 0}};
}

Shapes SpreadShapes(const Call& c) {
  const int64_t words = c.Size(1, 2);
  return {{c.Size(0, 0), words == kUnknown ? kUnknown : 32 * words, c.Size(0, 2)}};
}

Shape AttendedShape(const Call& c) { return {c.Size(0, 0), c.Size(0, 1), c.Size(2, 2)}; }

// Queries, keys and values; perhaps the results' gradient; and perhaps moves of the first three.
const char* AttentionSizes(Call* c) {
  if (const char* problem = BatchSizes(c, 3)) return problem;
  const Shapes& shapes = c->shapes;
  bool fit = shapes[0][2] == shapes[1][2] && shapes[1][1] == shapes[2][1];
  if (shapes.size() > 3) fit &= shapes[3] == AttendedShape(*c);
  for (size_t i = 4; i < shapes.size(); ++i) fit &= shapes[i] == shapes[i - 4];
  return fit ? nullptr : kMisfit;
}

PcgenAttention AttentionOf(const Call& c, int first) {
  return {FeaturesOf(c, first), FeaturesOf(c, first + 1), FeaturesOf(c, first + 2)};
}

PcgenAttentionSlopes AttentionSlopesOf(const Call& c) {
  return {Floats(c.outputs[0]), Floats(c.outputs[1]), Floats(c.outputs[2])};
}

template <auto kKernel, typename Place>
const char* Neighbors(const Call& c, Place place) {
  return kKernel(FeaturesOf(c, 0), FeaturesOf(c, 1), Count(c), Ints(c.outputs[0]), place);
}

template <auto kKernel, typename Place>
const char* BallQuery(const Call& c, Place place) {
  return kKernel(FeaturesOf(c, 0), FeaturesOf(c, 1), Floats(c.inputs[2]), Count(c),
                 Ints(c.outputs[0]), place);
}

}  // namespace

std::vector<Operation> LayerOperations() {
  return {
      {"PcgenPartnerDistances", "squared", PartnerSizes,
       [](const Call& c) { return Shapes{c.Rows()}; }, PartnerDistances<false>},
      {"PcgenPartnerSums", "squared", PartnerSizes,
       [](const Call& c) { return Shapes{{c.Size(0, 0)}}; }, PartnerDistances<true>},
      {"PcgenPartnerSlopes", "squared", PartnerSizes,
       [](const Call& c) { return Shapes{ShapeOf(c, 0), ShapeOf(c, 1)}; },
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_partner_slopes(PartnersOf(c, c.shapes[3].size() == 1),
                                         Floats(c.inputs[3]), Floats(c.outputs[0]),
                                         Floats(c.outputs[1]), threads);
       }},
      {"PcgenNeighbors", "count", NeighborSizes, NeighborShapes, Neighbors<pcgen_cpu_neighbors>,
       Neighbors<pcgen_cuda_neighbors>},
      {"PcgenBallQuery", "count", BallSizes, NeighborShapes, BallQuery<pcgen_cpu_ball_query>,
       BallQuery<pcgen_cuda_ball_query>},
      {"PcgenBestNeighbors", nullptr, OneRowEach,
       [](const Call& c) { return Shapes{ShapeOf(c, 0)}; },
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_best_neighbors(FeaturesOf(c, 0), Ints(c.inputs[1]), LastSize(c, 1),
                                         Ints(c.outputs[0]), threads);
       }},
      {"PcgenSpatialOrder", nullptr, OrderSizes, [](const Call& c) { return Shapes{c.Rows()}; },
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_spatial_order(FeaturesOf(c, 0), Ints(c.outputs[0]), threads);
       }},
      {"PcgenRoutes", "with_masks", RouteSizes, RouteShapes,
       [](const Call& c, PcgenThreads threads) {
         const PcgenRoutes routes{c.m, Floats(c.inputs[1]), Floats(c.inputs[2]), Ints(c.outputs[0]),
                                  c.option ? Ints(c.outputs[1]) : nullptr};
         return pcgen_cpu_routes(FeaturesOf(c, 0), routes, threads);
       }},
      {"PcgenMaskedSums", nullptr, SumSizes,
       [](const Call& c) { return Shapes{{c.Size(0, 0), c.Size(1, 1), c.Size(0, 2)}}; },
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_masked_sums(FeaturesOf(c, 0), Ints(c.inputs[1]), c.m,
                                      Floats(c.outputs[0]), threads);
       }},
      {"PcgenMaskedSpread", nullptr, SpreadSizes, SpreadShapes,
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_masked_spread(FeaturesOf(c, 0), Ints(c.inputs[1]), LastSize(c, 1),
                                        Floats(c.outputs[0]), threads);
       }},
      {"PcgenPickedValues", nullptr, PickSizes<2, 0>,
       [](const Call& c) { return Shapes{{c.Size(0, 0), c.Size(2, 0)}}; },
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_picked_values(PicksOf(c), Floats(c.inputs[2]), Floats(c.outputs[0]),
                                        threads);
       }},
      {"PcgenPickedSpread", nullptr, PickSizes<2, 3>,
       [](const Call& c) { return Shapes{ShapeOf(c, 0)}; },
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_picked_spread(PicksOf(c), Floats(c.inputs[2]), Floats(c.inputs[3]),
                                        Floats(c.outputs[0]), threads);
       }},
      {"PcgenPickedSums", nullptr, PickSizes<0, 2>,
       [](const Call& c) { return Shapes{{c.Size(1, 1), c.Size(0, 2)}}; },
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_picked_sums(PicksOf(c), Floats(c.inputs[2]), Floats(c.outputs[0]),
                                      threads);
       }},
      {"PcgenLikelihood", "background", LikelihoodSizes,
       [](const Call& c) { return Shapes{{c.Size(0, 0)}, ShapeOf(c, 1)}; },
       [](const Call& c, PcgenThreads threads) {
         const PcgenMixtures mixtures{Floats(c.inputs[1]), LastSize(c, 1), *Floats(c.inputs[3]),
                                      static_cast<float>(c.option)};
         return pcgen_cpu_likelihood(FeaturesOf(c, 0), Floats(c.inputs[2]), mixtures,
                                     Floats(c.outputs[0]), Floats(c.outputs[1]), threads);
       }},
      {"PcgenSplat", "side", SplatSizes, GridShapes,
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_splat(FeaturesOf(c, 0), nullptr, Count(c), Floats(c.outputs[0]), threads);
       }},
      {"PcgenSplatChanges", "side", MoveSizes, GridShapes,
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_splat(FeaturesOf(c, 0), Floats(c.inputs[1]), Count(c),
                                Floats(c.outputs[0]), threads);
       }},
      {"PcgenGridSlopes", "side", GridSizes, [](const Call& c) { return Shapes{ShapeOf(c, 0)}; },
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_grid_slopes(FeaturesOf(c, 0), Floats(c.inputs[1]), Count(c),
                                      Floats(c.outputs[0]), threads);
       }},
      {"PcgenAttention", nullptr, AttentionSizes,
       [](const Call& c) { return Shapes{AttendedShape(c)}; },
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_attention(AttentionOf(c, 0), Floats(c.outputs[0]), threads);
       }},
      {"PcgenAttentionSlopes", nullptr, AttentionSizes,
       [](const Call& c) { return Shapes{ShapeOf(c, 0), ShapeOf(c, 1), ShapeOf(c, 2)}; },
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_attention_slopes(AttentionOf(c, 0), Floats(c.inputs[3]),
                                           AttentionSlopesOf(c), threads);
       }},
      {"PcgenAttentionChanges", nullptr, AttentionSizes,
       [](const Call& c) {
         return Shapes{ShapeOf(c, 0), ShapeOf(c, 1), ShapeOf(c, 2), AttendedShape(c)};
       },
       [](const Call& c, PcgenThreads threads) {
         return pcgen_cpu_attention_changes(AttentionOf(c, 0), Floats(c.inputs[3]),
                                            AttentionOf(c, 4), AttentionSlopesOf(c),
                                            Floats(c.outputs[3]), threads);
       }}};
}

}  // namespace pcgen
