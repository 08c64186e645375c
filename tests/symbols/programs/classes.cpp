#include <string>
#include <vector>

extern "C" void probe(int number);

namespace mesh {

std::vector<int> cells;
double weights[5000];  // @weights

template <typename T>
struct Grid {
  static inline T shared[700];  // @shared

  __attribute__((always_inline)) void grow(T count) {
    probe(count);  // @grow
  }
};

template struct Grid<int>;

template <typename T>
__attribute__((noinline)) std::vector<T> build(T count) {
  Grid<T>().grow(count);  // @build
  return {};
}

__attribute__((noinline)) std::string label() {
  probe(2);  // @label
  return {};
}

namespace {
__attribute__((noinline)) void unnamed(int number) {
  probe(number);  // @unnamed
}
}  // namespace

__attribute__((noinline)) void größe() {
  probe(4);  // @unicode
}

}  // namespace mesh

int main() {
  mesh::build(1);
  mesh::label();
  mesh::unnamed(3);
  mesh::größe();
  auto callback = [](int number) __attribute__((noinline)) {
    probe(number);  // @lambda
  };
  callback(5);
}
