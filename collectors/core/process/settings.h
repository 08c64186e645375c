// What the environment asked for when this image started. The program may change or clear its environment later.
#pragma once
#include "core/base.h"

namespace tidemark {

// Forbidden: the sandbox that this image inherited may kill it for what a scan needs.
enum class ScanSetting : uint8_t { Off, WithinTime, Always, Forbidden };

struct Settings {
  static constexpr size_t kMaxVariables = 64;

  bool loaded;
  bool isAttached;       // The collector was loaded into a running program: see attach/attach.h.
  bool isEmulated;       // It runs under QEMU.
  bool followsChildren;  // Also in a process that the filters leave out.
  bool recorded;
  bool heap;
  bool stack;
  bool numa;
  bool isPython;  // The executable is the interpreter, and no program that embeds it.
  bool isGpuCompiler;
  bool pythonObjects;
  bool pythonImports;
  bool fullDetail;
  bool faults;
  ScanSetting scan;
  int rank;
  uint64_t sampleBytes;
  const char* profile;
  const char* profileId;
  char* variables[kMaxVariables + 1];  // Those that children need, as NAME=VALUE. LD_PRELOAD is not among them.
  char executable[4096];
};

inline Settings settings;

void loadSettings();
void loadSettingsFrom(char* const* environment);
bool isTraced(const char* word);

}  // namespace tidemark
