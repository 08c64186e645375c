// Thrust's vectors and algorithms, used as they are meant to be.
#include <thrust/device_vector.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>

struct Scramble {
  __device__ unsigned operator()(unsigned index) const { return (index * 2654435761U ^ index >> 3) * 40503U; }
};

struct Greater {
  __device__ bool operator()(unsigned a, unsigned b) const { return a % 1000003 > b % 1000003; }
};

int main() {
  thrust::device_vector<unsigned> keys(1 << 22);
  thrust::tabulate(keys.begin(), keys.end(), Scramble{});
  thrust::sort(keys.begin(), keys.end());
  thrust::sort(keys.begin(), keys.end(), Greater{});
  thrust::inclusive_scan(keys.begin(), keys.end(), keys.begin());
}
