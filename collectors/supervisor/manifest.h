// As much of manifest.json as a claim needs. src/profile/manifest.ts describes it.
#pragma once
#include "supervisor/job.h"
#include "supervisor/proc_files.h"

namespace tidemark {

class Manifest {
 public:
  explicit Manifest(const char* folder) : file_(Path(folder, "manifest.json")) {}

  const char* text() const { return file_.text(); }
  bool isTidemarks() const { return has("format", "tidemark"); }
  bool isOf(const Job& job) const;
  bool hasId(const char* id) const { return has("id", id); }
  // 0 if it has none.
  uint64_t version() const { return parseNumber(valueOf("version")); }
  // Empty if it has none.
  void copyId(char (&id)[17]) const;

 private:
  const char* valueOf(const char* key) const;
  bool has(const char* key, const char* text) const;

  ProcFile file_;
};

// `trace` is a list with commas. The text lasts until the next call.
const char* manifestText(uint64_t version, const Job& job, const char* id, const char* trace);

// Readers see the earlier file or this one, never a part. It needs the claim's lock. Returns 0 or an errno.
int replaceFile(const char* folder, const char* name, const char* text);

}  // namespace tidemark
