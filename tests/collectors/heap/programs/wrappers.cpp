// Each block has a size of its own, and the line that is to blame for it names that size.
#include <stdlib.h>
#include <vector>

struct Node {
  char text[1006];
};
void* volatile sink;

template <class T>
T* Allocate(size_t count) {
  return static_cast<T*>(malloc(count * sizeof(T)));
}
template <class T>
T* allocate_one() {
  return static_cast<T*>(malloc(sizeof(T)));
}
static int alloc_aligned(void** block, size_t bytes) { return posix_memalign(block, 64, bytes); }
struct Memory {
  void* get(long bytes) { return malloc(bytes); }
  template <class T>
  void create(T*& array, int count) {
    array = static_cast<T*>(get(count * sizeof(T)));
  }
};

static Node* alloc_node(int extra) { return static_cast<Node*>(malloc(sizeof(Node) + extra)); }  // 1007
static void* take(size_t bytes) { return malloc(bytes); }                                        // 1008
struct Grid {
  void allocate(int cells) { sink = malloc(cells); }  // 1009
};
static void allocate_both(char** a, char** b, int n) { sink = *a = *b = static_cast<char*>(malloc(n)); }  // 1010

template <class T>
static void grow() {
  sink = std::vector<T>(1000).data();  // 4000 8000
}

static void with_borrowed_line();

int main() {
  sink = Allocate<char>(1001);  // 1001
  sink = Allocate<Node>(3);     // 3018
  void* block = nullptr;
  if (alloc_aligned(&block, 1002) == 0) sink = block;  // 1002
  char* text = nullptr;
  Memory().create(text, 1003);  // 1003
  sink = text;
  sink = allocate_one<Node>();  // 1006
  sink = alloc_node(1);
  sink = take(1008);
  Grid().allocate(1009);
  allocate_both(&text, &text, 1010);
  grow<double>();
  grow<int>();
  const auto first = [] { sink = malloc(1011); };   // 1011
  const auto second = [] { sink = malloc(1012); };  // 1012
  second();
  first();
  with_borrowed_line();
  return 0;
}

__attribute__((always_inline)) static inline void inlined() { sink = nullptr; }

// An optimiser can leave a header's line on a call that lies outside all that it inlined.
static void with_borrowed_line() {
  inlined();  // 1013
#line 137 "/usr/include/c++/12/bits/new_allocator.h"
  sink = malloc(1013);
}
