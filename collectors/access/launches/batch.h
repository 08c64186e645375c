// The launches of one call, which count into one Tally: a kernel, or those of a graph.
#pragma once
#include "access/kernels/kernels.h"
#include "access/launches/table.h"

namespace tidemark::access {

struct Launched {
  Placed<AccessWorkRecord> work;
  Kernel* kernel;
  Table* table;
  uint64_t header;  // Its Launch, on the GPU.
};

struct Batch {
  uint32_t capacity;  // In slots.
  uint64_t entries;
  Vector<Launched> launches;
  Sanitizer_StreamHandle stream;
  uint32_t* signal;
  bool isSubmitted;
  bool isLate;   // The program went on while it ran.
  bool isAlone;  // Its one kernel ran beside no other that was measured.
  bool wasAwaited;

  uint64_t tally() const { return entries + uint64_t{2} * capacity * sizeof(Entry); }
  uint64_t slots() const { return tally() + sizeof(Tally); }
  uint64_t bytes() const { return slots() - entries + uint64_t{capacity} * sizeof(Slot); }
  bool hasEnded() const { return load(*signal) != 0; }
};

// Turns the counters of a batch that has ended into records.
void readBatch(Gpu& gpu, const Batch& batch);

}  // namespace tidemark::access
