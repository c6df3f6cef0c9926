// Compiled once for each instruction set, which PCGEN_ISA names.
//
// The target is set by a pragma after the shared headers, not by a flag. With a flag, the linker
// could keep this file's AVX copy of a standard function and hand it to the baseline build. So the
// kernels' own headers include no standard header that is not listed here.
#include "instruction_set.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "../approx_match.h"
#include "../auction.h"
#include "parallel.h"

#ifdef __x86_64__
#include <immintrin.h>
#else
#include <arm_neon.h>
#endif

#define PCGEN_STRING_OF(text) #text
#define PCGEN_STRING(text) PCGEN_STRING_OF(text)
#define PCGEN_PRAGMA(text) _Pragma(PCGEN_STRING(text))

#if PCGEN_WIDTH == 16
#define PCGEN_TARGET "avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,bmi,bmi2,popcnt"
#elif PCGEN_WIDTH == 8
#define PCGEN_TARGET "avx2,fma,bmi,bmi2,popcnt"
#endif

#if defined(PCGEN_TARGET) && defined(__clang__)
PCGEN_PRAGMA(clang attribute push(__attribute__((target(PCGEN_TARGET))), apply_to = function))
#elif defined(PCGEN_TARGET)
PCGEN_PRAGMA(GCC target(PCGEN_TARGET))
#endif

#include "approx_match.h"
#include "attention.h"
#include "chamfer_table.h"
#include "farthest.h"
#include "likelihood.h"
#include "match.h"
#include "nearest.h"
#include "neighbors.h"
#include "partners.h"
#include "picks.h"
#include "pooling.h"
#include "set_emd.h"
#include "splat.h"

#if defined(PCGEN_TARGET) && defined(__clang__)
#pragma clang attribute pop
#endif

namespace pcgen::cpu {

const InstructionSet PCGEN_ISA{PCGEN_STRING(PCGEN_ISA),
                               Nearest,
                               Match,
                               ApproxMatch,
                               Farthest,
                               ChamferTable,
                               Prepare,
                               SlicedBounds,
                               CoarseBounds,
                               Solve,
                               PartnerDistances,
                               PartnerSlopes,
                               Neighbors,
                               BallQuery,
                               BestNeighbors,
                               SpatialOrder,
                               Routes,
                               MaskedSums,
                               MaskedSpread,
                               PickedValues,
                               PickedSpread,
                               PickedSums,
                               Likelihood,
                               SplatClouds,
                               GridSlopes,
                               Attend,
                               AttentionSlopes,
                               AttentionChanges};

}  // namespace pcgen::cpu
