// Finds the objects that only wait for the cycle collector, by its own method but without changing them. An object
// with more references than the others show is held from outside, and so is all that it leads to. The rest is garbage.
#pragma once
#include "scan/python/walker.h"

namespace tidemark::scan {

class Garbage {
 public:
  Garbage(ObjectMemory& memory, Types& types, Paths& paths, GuardedReads& reads)
      : memory_(memory), types_(types), paths_(paths), reads_(reads) {}

  // Call after the walk from the named roots. It marks the garbage, so that no native pointer claims it. Returns false
  // if nothing could be judged, as while the collector runs.
  bool find();
  // Walks each cycle, under a root that names its types.
  void addTo(Walker& walker);
  // What such a root says, as `Job.on_done → method`. Null for any other path.
  const char* cycleOf(PathIndex root) const;

 private:
  enum class State : uint8_t { Unproved, Held, HeldAndFenced, Traced };

  struct Candidate {
    Object referrer;  // One of them.
    uint32_t references;
    State state;
  };
  struct Kind {
    PathIndex root;
    char cycle[160];
    char name[192];
  };

  bool listCandidates();
  bool markHeld();
  Object firstOfCycle(Object member);
  PathIndex rootOfCycle(Object first);
  Segment nameOfReference(Object owner, Object child);

  ObjectMemory& memory_;
  Types& types_;
  Paths& paths_;
  GuardedReads& reads_;
  SumTable<Candidate> candidates_;  // The tracked objects that have not been visited.
  Array<Object> stack_;
  Array<Kind> kinds_;
};

}  // namespace tidemark::scan
