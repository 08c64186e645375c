// Tells when and why a program did not start.
#pragma once
#include <sys/types.h>

namespace tidemark {

// Prints why exec failed with `error`, and returns a shell's status for that.
int explainFailedStart(const char* name, int error);

// Whether exec succeeded, but the dynamic loader or `env` then failed to start the program. `status` is from wait(),
// `image` is the file that exec loaded, and `profile` is where the captures went.
bool gaveUpBeforeMain(pid_t program, int status, const char* image, const char* profile, bool isFiltered);

}  // namespace tidemark
