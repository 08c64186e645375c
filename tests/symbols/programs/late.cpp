// Has what needs symbols: inlined calls, operator new, variables, and a finding.
#include <vector>

static char table[1 << 17];
thread_local int depth[100];
std::vector<long>* volatile kept;

inline void fill(std::vector<long>& numbers) {
  for (long number = 0; number < 100000; number++) numbers.push_back(number);
}

__attribute__((noinline)) static void hold() { kept = new std::vector<long>, fill(*kept); }

__attribute__((noinline)) static void lose(int count) {
  for (int index = 0; index < count; index++) *(new volatile char[50000]) = table[index]++;
}

int main(int count, char**) {
  hold();
  lose(99 + count);
  return depth[count];
}
