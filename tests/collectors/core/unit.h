// A unit is a function that runs in a process of its own, which is being recorded.
#pragma once
#include <pthread.h>

#include "../heap/cases/case.h"
#include "core/process/thread.h"

struct Unit {
  Unit(const char* name, void (*run)()) : name(name), run(run), next(first) { first = this; }

  static inline Unit* first;
  const char* name;
  void (*run)();
  Unit* next;
};

#define UNIT(name)                     \
  static void name();                  \
  static Unit name##Unit(#name, name); \
  static void name()

class Random {
 public:
  explicit Random(uint64_t seed) : state_(tidemark::hashPair(seed, 1) | 1) {}
  uint64_t word() { return tidemark::nextRandom(state_); }
  uint64_t below(uint64_t limit) { return (word() >> 8) % limit; }

 private:
  uint64_t state_;
};

// FUZZ_ROUNDS multiplies the length of the random tests.
int rounds(int usual);

inline constexpr int kThreads = 4;

// Calls `work` with 0, 1... on threads that start together.
template <class Work>
void onThreads(Work work) {
  struct Task {
    Work* work;
    pthread_barrier_t* start;
    pthread_barrier_t* end;  // Its own: to ThreadSanitizer, a reused barrier would order the work.
    int number;
    pthread_t thread;
  } tasks[kThreads];
  const auto run = [](void* argument) -> void* {
    const Task& task = *static_cast<Task*>(argument);
    pthread_barrier_wait(task.start);
    (*task.work)(task.number);
    // A thread's state is reused once the kernel says that it is gone, an order that ThreadSanitizer cannot see.
    pthread_barrier_wait(task.end);
    return nullptr;
  };
  pthread_barrier_t start, end;
  pthread_barrier_init(&start, nullptr, kThreads);
  pthread_barrier_init(&end, nullptr, kThreads);
  REPEAT(kThreads) {
    tasks[i] = {&work, &start, &end, i, {}};
    CHECK(pthread_create(&tasks[i].thread, nullptr, run, &tasks[i]) == 0);
  }
  for (const Task& task : tasks) pthread_join(task.thread, nullptr);
}
