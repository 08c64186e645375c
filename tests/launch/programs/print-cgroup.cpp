// Prints what the supervisor would find for the process whose /proc folder is the argument.
#include "supervisor/cgroup.h"

int main(int /*count*/, char** words) {
  const tidemark::Cgroup cgroup(words[1]);
  printf(R"({"limit": %lu, "used": %ld, "kills": %ld})", cgroup.limitBytes(), cgroup.usedBytes(), cgroup.oomKills());
}
