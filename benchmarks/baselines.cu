// The designs that point cloud code bases usually ship, written here only to be timed.
constexpr int kThreads = 512;
__shared__ float4 tile[kThreads];

__device__ float SquaredDistance(float3 p, float4 q) {
  const float x = p.x - q.x, y = p.y - q.y, z = p.z - q.z;
  return x * x + y * y + z * z;
}

// Calls visit(column, point) for the whole cloud, which passes through shared memory in tiles.
template <typename Visit>
__device__ void ForEachColumn(const float3* cloud, const float* weights, int n, Visit visit) {
  for (int start = 0; start < n; start += kThreads) {
    const int own = min(start + static_cast<int>(threadIdx.x), n - 1);
    const float3 p = cloud[own];
    tile[threadIdx.x] = make_float4(p.x, p.y, p.z, weights ? weights[own] : 0);
    __syncthreads();
    const int count = min(kThreads, n - start);
#pragma unroll 4
    for (int k = 0; k < count; ++k) visit(start + k, tile[k]);
    __syncthreads();
  }
}

// One direction, one thread for each point. The grid is (pairs, n / 512).
extern "C" __global__ void tiled_nearest(const float3* a, const float3* b, int n, int* nearest) {
  const int row = blockIdx.y * kThreads + threadIdx.x;
  const float3 own = a[blockIdx.x * n + min(row, n - 1)];
  float least = 3e38f;
  int index = 0;
  ForEachColumn(b + blockIdx.x * n, nullptr, n, [&](int column, float4 other) {
    const float squared = SquaredDistance(own, other);
    if (squared < least) least = squared, index = column;
  });
  if (row < n) nearest[blockIdx.x * n + row] = index;
}

// PointFlow's nine rounds of three passes, one block for each pair; n is a multiple of 512. The
// usual kernel stores the plan and reads the cost from it; without a plan it sums as it goes.
template <bool kStorePlan>
__device__ void ApproxMatch(const float3* a, const float3* b, int n, float* state, float* plan,
                            float* costs) {
  a += blockIdx.x * n, b += blockIdx.x * n, plan += 1LL * blockIdx.x * n * n;
  float *supply = state + 4 * blockIdx.x * n, *capacity = supply + n;
  float *share = capacity + n, *accepted = share + n;
  for (int i = threadIdx.x; i < n; i += kThreads) supply[i] = capacity[i] = 1;
  for (int at = threadIdx.x; kStorePlan && at < n * n; at += kThreads) plan[at] = 0;
  float cost = 0;
  for (float sharpness = 16384; sharpness > 0.2f; sharpness /= 4) {
    const auto weighted = [&](float3 own, float4 other) {
      return __expf(-sharpness * SquaredDistance(own, other)) * other.w;
    };
    for (int i = threadIdx.x; i < n; i += kThreads) {
      const float3 own = a[i];
      float reach = 1e-9f;
      ForEachColumn(b, capacity, n, [&](int, float4 other) { reach += weighted(own, other); });
      share[i] = supply[i] / reach;
    }
    for (int j = threadIdx.x; j < n; j += kThreads) {
      const float3 own = b[j];
      float offered = 0;
      ForEachColumn(a, share, n, [&](int, float4 other) { offered += weighted(own, other); });
      offered *= capacity[j];
      accepted[j] = capacity[j] * fminf(1, capacity[j] / (offered + 1e-9f));
      capacity[j] = fmaxf(0, capacity[j] - offered);
    }
    for (int i = threadIdx.x; i < n; i += kThreads) {
      const float3 own = a[i];
      const float own_share = share[i];
      float sent = 0;
      ForEachColumn(b, accepted, n, [&](int j, float4 other) {
        const float moved = own_share * weighted(own, other);
        sent += moved;
        if (kStorePlan) {
          plan[j * n + i] += moved;
        } else {
          cost += moved * sqrtf(SquaredDistance(own, other));
        }
      });
      supply[i] = fmaxf(0, supply[i] - sent);
    }
  }
  for (int i = threadIdx.x; kStorePlan && i < n; i += kThreads) {
    const float3 own = a[i];
    ForEachColumn(b, nullptr, n, [&](int j, float4 other) {
      cost += plan[j * n + i] * sqrtf(SquaredDistance(own, other));
    });
  }
  atomicAdd(&costs[blockIdx.x], cost / n);
}

extern "C" __global__ void __launch_bounds__(kThreads)
    approx_match(const float3* a, const float3* b, int n, float* state, float* plan, float* costs) {
  plan ? ApproxMatch<true>(a, b, n, state, plan, costs)
       : ApproxMatch<false>(a, b, n, state, plan, costs);
}
