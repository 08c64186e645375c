// Tells whether a parallel launcher started us, and finds the id by which all ranks recognise the same job.
#pragma once
#include <limits.h>

namespace tidemark {

struct Job {
  // The same in every rank. Launchers repeat theirs, so it alone does not tell two jobs apart.
  char id[NAME_MAX];
  // Other ranks may have the same id.
  bool shared;
  // Differs between the ranks of one job. It is empty if no launcher gave a rank.
  char member[96];
  // Under torchrun, the agent that started us. It may start a rank again within one job.
  char agent[96];
  // Of the ranks; 0 if it is unknown or may change.
  int size;
};

// Returns false, after a message, if the ranks cannot find each other.
bool findJob(char* const* environment, Job& job);

}  // namespace tidemark
