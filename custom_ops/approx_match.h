// The soft greedy matching that the literature calls EMD, as the CPU and the GPU both compute it.
//
// Each source i starts with supply 1 and each target j with capacity 1. In each round, with
// K_ij = exp(-sharpness * d_ij^2), source i offers share_i * K_ij * capacity_j to target j, which
// accepts as much as it has room for. The cost is the sum of moved mass times distance.
#pragma once

#include "pairs.h"

namespace pcgen {

constexpr int kSharpRounds = 9;

// PointFlow (plain distances) leaves out the last round, of sharpness 0; PVD (squared) keeps it.
PCGEN_PORTABLE int ApproxMatchRounds(bool squared) { return kSharpRounds + (squared ? 1 : 0); }

// K_ij is 2^(decay * d_ij^2). The sharpness falls from 4^7 to 4^-1, so each round's K is the
// fourth power of the next one's.
PCGEN_PORTABLE float ApproxMatchDecay(int round) {
  return round < kSharpRounds ? -1.44269504f * 16384.0f / static_cast<float>(1 << 2 * round) : 0.0f;
}

// `reach` is sum_j K_ij * capacity_j.
PCGEN_PORTABLE float OfferedShare(float supply, float reach) { return supply / (1e-9f + reach); }

// `demand` is sum_i K_ij * share_i. Lowers the capacity, and returns w_j such that
// share_i * K_ij * w_j moves from i to j.
PCGEN_PORTABLE float AcceptOffers(float demand, float* capacity) {
  const float room = *capacity, offered = room * demand;
  *capacity = fmaxf(0.0f, room - offered);
  return room * fminf(1.0f, room / (offered + 1e-9f));
}

}  // namespace pcgen
