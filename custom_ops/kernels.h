// The plain C interface of all kernels. Each returns null, or a message that says what failed and
// stays valid until the calling thread's next call.
#pragma once

#include <cstddef>

#include "pairs.h"

#define PCGEN_API extern "C" __attribute__((visibility("default")))

// Other threads that may help the caller. `schedule` runs work(argument) on one of them, at any
// later time.
struct PcgenThreads {
  void* pool;
  void (*schedule)(void* pool, void (*work)(void*), void* argument);
  int count;
};

// Where a CUDA kernel runs. It only enqueues work. `workspace` is device memory, aligned to 16
// bytes, of the size that the kernel's _workspace function gives.
struct PcgenStream {
  void* handle;
  void* workspace;
};

// The instruction set that the CPU kernels use: "avx512", "avx2" or "baseline".
PCGEN_API const char* pcgen_instruction_set();
PCGEN_API const char* pcgen_use_instruction_set(const char* name);
// Until SIGINT gets another handler, that signal also makes a CPU kernel fail that would go on for
// long after it. The present handler is still called.
PCGEN_API const char* pcgen_watch_for_interrupts();
// The compute capabilities that there is PTX for, such as "6.0 8.0". Empty in a CPU-only build.
PCGEN_API const char* pcgen_cuda_targets();

// For each point, the index of the nearest point of the other cloud; ties go to the lowest index.
// a_to_b is [batch, n]; b_to_a is [batch, m], or null to skip that direction.
PCGEN_API const char* pcgen_cpu_nearest(PcgenPairs pairs, int* a_to_b, int* b_to_a,
                                        PcgenThreads threads);
PCGEN_API const char* pcgen_cuda_nearest(PcgenPairs pairs, int* a_to_b, int* b_to_a,
                                         PcgenStream stream);
PCGEN_API size_t pcgen_cuda_nearest_workspace(int batch, int n, int m);

// A one-to-one matching a_to_b [batch, n] and a lower bound [batch] on the mean distance of any
// matching; auction.h says how close they are. A pair ends early, with a looser matching, once its
// bound passes its cutoff [batch]. Unequal lengths count as bad lengths; their bound is NaN.
// A proof that keeps failing is an error on the CPU, and on the GPU counts as bad lengths too.
PCGEN_API const char* pcgen_cpu_match(PcgenPairs pairs, const float* cutoffs, float tolerance,
                                      int* a_to_b, float* lower_bounds, PcgenThreads threads);
PCGEN_API const char* pcgen_cuda_match(PcgenPairs pairs, const float* cutoffs, float tolerance,
                                       int* a_to_b, float* lower_bounds, PcgenStream stream);
PCGEN_API size_t pcgen_cuda_match_workspace(int batch, int n, int m);

// The mean cost [batch] of the soft matching in approx_match.h between clouds [batch, n, 3].
PCGEN_API const char* pcgen_cpu_approx_match(const float* a, const float* b, int batch, int n,
                                             bool squared, float* costs, PcgenThreads threads);
PCGEN_API const char* pcgen_cuda_approx_match(const float* a, const float* b, int batch, int n,
                                              bool squared, float* costs, PcgenStream stream);
PCGEN_API size_t pcgen_cuda_approx_match_workspace(int batch, int n, int m);

// Picks `count` <= n distinct rows [batch, count] of clouds [batch, n, 3]: row 0, then again and
// again the row farthest from those picked; ties go to the lowest index.
PCGEN_API const char* pcgen_cpu_farthest(const float* clouds, int batch, int n, int count,
                                         int* picks, PcgenThreads threads);
PCGEN_API const char* pcgen_cuda_farthest(const float* clouds, int batch, int n, int count,
                                          int* picks, PcgenStream stream);
PCGEN_API size_t pcgen_cuda_farthest_workspace(int batch, int n, int m);

// For each query, its `count` nearest targets [batch, queries, count], nearest first; ties go to
// the lowest index, and distances that are NaN come last. It needs no workspace.
PCGEN_API const char* pcgen_cpu_neighbors(PcgenFeatures queries, PcgenFeatures targets, int count,
                                          int* neighbors, PcgenThreads threads);
PCGEN_API const char* pcgen_cuda_neighbors(PcgenFeatures queries, PcgenFeatures targets, int count,
                                           int* neighbors, PcgenStream stream);

// The first `count` targets that are less than `*radius` from each query. Copies of the first fill
// the rest; a query with none gets -1 throughout. It needs no workspace.
PCGEN_API const char* pcgen_cpu_ball_query(PcgenFeatures queries, PcgenFeatures targets,
                                           const float* radius, int count, int* neighbors,
                                           PcgenThreads threads);
PCGEN_API const char* pcgen_cuda_ball_query(PcgenFeatures queries, PcgenFeatures targets,
                                            const float* radius, int count, int* neighbors,
                                            PcgenStream stream);
