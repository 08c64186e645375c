extern "C" void probe(int number);

__global__ void fill(float* values) { values[threadIdx.x] = 1; }

namespace gpu {

__forceinline__ void reserve() {
  probe(1);  // @reserve
}

__attribute__((noinline)) void launch(bool really) {
  reserve();  // @launch
  if (really) fill<<<1, 1>>>(nullptr);
}

}  // namespace gpu

int main(int count, char**) { gpu::launch(count > 5); }
