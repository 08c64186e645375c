// units [NAME]: runs a unit, or lists them all. It stands in for the heap collector, which the core is linked with.
#include "core/counters/sites.h"
#include "core/process/startup.h"
#include "unit.h"

namespace tidemark {

const char* allocatorPath() { return nullptr; }
void onPythonRunning() {}
void afterDeferredEvents() {}
api::Stack stackInFramework(Thread& thread, const Registers& caller) { return findStack(thread, caller); }

}  // namespace tidemark

// The linker sends the core's calls of allocatePrivate here. In the arena, AddressSanitizer would see no overrun.
extern "C" void* __wrap__ZN8tidemark15allocatePrivateEmNS_4LifeE(size_t bytes) {
  void* memory = nullptr;
  CHECK(posix_memalign(&memory, bytes >= 4096 ? 4096 : tidemark::kCacheLine, bytes) == 0);
  return memset(memory, 0, bytes);
}

int rounds(int usual) {
  const char* factor = getenv("FUZZ_ROUNDS");
  return factor != nullptr ? usual * atoi(factor) : usual;
}

int main(int count, char** words) {
  for (const Unit* unit = Unit::first; unit != nullptr; unit = unit->next) {
    if (count == 1) {
      puts(unit->name);
    } else if (strcmp(unit->name, words[1]) == 0) {
      CHECK(tidemark::startRecording());
      unit->run();
      CHECK(tidemark::isRecording() && tidemark::process.record->lostEvents == 0);
      return 0;
    }
  }
  return count == 1 ? 0 : 2;
}
