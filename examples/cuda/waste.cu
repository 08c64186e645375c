// A program that holds GPU memory it does not need, in five ways, and reads some of it badly.
//
//   nvcc -O2 -g -lineinfo -arch=native waste.cu -o waste
//   tidemark run --trace kernel-access -- ./waste
//
// Arguments name the faults to fix: unused, oversized, early, late, idle and layout, or all.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define KEEP_NAME __attribute__((noinline))

constexpr size_t MiB = 1 << 20;
constexpr unsigned particleCount = 1 << 20;
constexpr unsigned fields = 8;

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  fprintf(stderr, "%s\n", cudaGetErrorString(status));
  exit(1);
}

__global__ void update(float* data) { data[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

// With a stride of `fields`, each particle is a struct. With 1, each field is an array.
__global__ void move(float* particles, unsigned stride) {
  particles[(blockIdx.x * blockDim.x + threadIdx.x) * stride] += 0.5F;
}

void use(float* data, size_t bytes) { update<<<bytes / sizeof(float) / 256, 256>>>(data); }

KEEP_NAME void make_spare(float** block) { check(cudaMalloc(block, 24 * MiB)); }
KEEP_NAME void make_table(float** block, size_t bytes) { check(cudaMalloc(block, bytes)); }
KEEP_NAME void make_result(float** block) { check(cudaMalloc(block, 48 * MiB)); }
KEEP_NAME void make_input(float** block) { check(cudaMalloc(block, 64 * MiB)); }
KEEP_NAME void make_weights(float** block) { check(cudaMalloc(block, 40 * MiB)); }
KEEP_NAME void make_particles(float** block) { check(cudaMalloc(block, particleCount * fields * sizeof(float))); }

// The peak.
KEEP_NAME void solve(float* table, float* particles, unsigned stride) {
  float* workspace = nullptr;
  check(cudaMalloc(&workspace, 256 * MiB));
  check(cudaMemset(workspace, 0, 256 * MiB));
  use(workspace, 256 * MiB);
  use(table, 32 * MiB);
  move<<<particleCount / 256, 256>>>(particles, stride);
  check(cudaFree(workspace));
}

int main(int count, char** words) {
  const auto fixes = [=](const char* fault) {
    for (int i = 1; i < count; i++) {
      if (strcmp(words[i], fault) == 0 || strcmp(words[i], "all") == 0) return true;
    }
    return false;
  };
  float *spare = nullptr, *table = nullptr, *result = nullptr, *input = nullptr, *weights = nullptr;
  float* particles = nullptr;
  if (!fixes("unused")) make_spare(&spare);
  if (!fixes("early")) make_result(&result);
  make_table(&table, fixes("oversized") ? 32 * MiB : 128 * MiB);
  make_input(&input);
  make_weights(&weights);
  make_particles(&particles);

  check(cudaMemset(particles, 0, particleCount * fields * sizeof(float)));
  use(table, 32 * MiB);
  use(input, 64 * MiB);
  use(weights, 40 * MiB);
  if (fixes("late")) check(cudaFree(input));
  std::vector<char> parked(40 * MiB);
  if (fixes("idle")) {
    check(cudaMemcpy(parked.data(), weights, parked.size(), cudaMemcpyDeviceToHost));
    check(cudaFree(weights));
  }

  solve(table, particles, fixes("layout") ? 1 : fields);

  if (fixes("idle")) {
    make_weights(&weights);
    check(cudaMemcpy(weights, parked.data(), parked.size(), cudaMemcpyHostToDevice));
  }
  if (fixes("early")) make_result(&result);
  use(weights, 40 * MiB);
  use(result, 48 * MiB);
  if (!fixes("late")) check(cudaFree(input));
  for (float* block : {spare, table, result, weights, particles}) check(cudaFree(block));
}
