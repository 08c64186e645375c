// Each function makes a known number of accesses to a block of its own.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#define SITE __attribute__((noinline))

struct Big {
  long words[512];
};

volatile size_t bytes = 80000;
void* volatile escaped;

template <class T>
T* escape(T* block) {
  escaped = block;
  return block;
}

SITE char* for_memset() { return escape(static_cast<char*>(malloc(bytes))); }
SITE char* for_memcpy() { return escape(static_cast<char*>(malloc(bytes))); }
SITE Big* for_struct() { return escape(static_cast<Big*>(calloc(2, sizeof(Big)))); }
SITE std::atomic<long>* for_atomics() { return escape(static_cast<std::atomic<long>*>(calloc(1, 8))); }
SITE int* first_owner() { return escape(static_cast<int*>(malloc(400))); }
SITE int* same_address() { return escape(static_cast<int*>(realloc(malloc(400), 400))); }
SITE int* tiny_neighbours() { return escape(static_cast<int*>(malloc(12))); }
SITE int* larger_neighbours(int length) { return escape(static_cast<int*>(malloc(length * sizeof(int)))); }
SITE int* in_child() { return escape(static_cast<int*>(calloc(3000, 4))); }
SITE int* mapped() {
  return escape(static_cast<int*>(mmap(nullptr, 20000, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
}

SITE void assign(Big* to, const Big* from) { *to = *from; }
SITE void fill(int* block, int length) {
  for (int i = 0; i < length; i++) block[i] = i;
}

int main() {
  char* set = for_memset();
  memset(set, 1, bytes);             // 10,000 writes
  memcpy(for_memcpy(), set, bytes);  // 10,000 reads and 10,000 writes
  Big* pair = for_struct();
  assign(pair, pair + 1);  // 512 reads and 512 writes

  std::atomic<long>* counter = for_atomics();
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; i++) {
    threads.emplace_back([counter] {
      for (int step = 0; step < 50000; step++) counter->fetch_add(1);
    });
  }
  for (std::thread& thread : threads) thread.join();

  // One instruction reaches one address, which has two owners in turn.
  int* block = first_owner();
  fill(block, 100);
  free(block);
  block = same_address();
  fill(block, 60);

  // From 4 bytes to 4 MiB, each among tiny blocks.
  for (int length = 1; length <= 1 << 20; length *= 2) {
    for (int i = 0; i < 100; i++) fill(tiny_neighbours(), 3);
    fill(larger_neighbours(length), length);
  }
  fill(mapped(), 5000);
  if (fork() == 0) {
    fill(in_child(), 3000);
    _exit(0);
  }
  wait(nullptr);
  printf("%ld\n", counter->load());
}
