// Starting the program, and the report after it.
#pragma once
#include "supervisor/signals.h"

namespace tidemark {

// Returns its pid once exec has succeeded, or a negative errno. `profile` and `id` are added to its environment.
pid_t startProgram(char** command, char** environment, const char* profile, const char* id,
                   const InheritedSignals& signals);

// Closes what we inherited but stderr, so that whoever is at the other end sees the program close it.
void releaseDescriptors();

// Runs `REPORTER report --short PROFILE` onto stderr, to its end.
void printReport(const char* reporter, const char* profile, const InheritedSignals& signals);

}  // namespace tidemark
