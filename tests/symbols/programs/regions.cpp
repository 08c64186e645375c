extern "C" void probe(int number);

namespace loops {

template <typename T>
__attribute__((noinline)) void sweep(T number) {
#pragma omp parallel num_threads(1)
  probe(number);  // @region
}

__attribute__((noinline)) void spawn() {
  auto earlier = [](int number) { return number + 1; };
  const int number = earlier(2);
#pragma omp parallel num_threads(1)
  {
#pragma omp task
    probe(number);  // @task
  }
}

}  // namespace loops

int main() {
  loops::sweep(1);
  loops::sweep(2L);
  loops::spawn();
}
