#include "supervisor/collector_memory.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "core/capture.h"
#include "supervisor/proc_files.h"

namespace tidemark {
namespace {

// A capture starts with 16 bytes and its layout; the Writer record is on the next cache line.
constexpr size_t kPreambleBytes = 16;
constexpr size_t kLayoutBytes = sizeof kLayout - 1;
constexpr size_t kWriterOffset = roundUp(kPreambleBytes + kLayoutBytes, kCacheLine);
constexpr size_t kMappedBytes = kWriterOffset + sizeof(WriterRecord);

// Captures are named HOST-PID-TIME.capture. A forked child may still map its parent's.
bool isCaptureOf(const char* name, pid_t pid) {
  const char* ending = strrchr(name, '.');
  const char* time = strrchr(name, '-');
  if (ending == nullptr || time == nullptr || strcmp(ending, ".capture") != 0) return false;
  const auto* dash = static_cast<const char*>(memrchr(name, '-', time - name));
  return dash != nullptr && parseNumber(dash + 1) == static_cast<uint64_t>(pid);
}

}  // namespace

// The process's own list of mappings names the file. Listing the folder would be slow with thousands of ranks.
void CollectorMemory::find(const char* profile, pid_t pid, pid_t thread) {
  if (writer_ != nullptr) return;
  attempts_++;
  if ((attempts_ & (attempts_ - 1)) != 0) return;
  findLine(Path(thread, "maps"), [&](const char* line) {
    const char* slash = strrchr(line, '/');
    return slash != nullptr && isCaptureOf(slash + 1, pid) &&
           map(Path(Path(profile, "captures").text(), slash + 1).text());
  });
}

// A mapping, since closing the file at every sample would make a network file system write it out.
bool CollectorMemory::map(const char* path) {
  const int file = kernel::open(path, O_RDONLY);
  if (file < 0) return false;
  struct stat info {};
  if (fstat(file, &info) == 0 && static_cast<size_t>(info.st_size) >= kMappedBytes) {
    mapping_ = kernel::map(kMappedBytes, PROT_READ, MAP_SHARED, file);
  }
  kernel::close(file);
  const auto* start = static_cast<const char*>(mapping_);
  if (start == nullptr) return false;
  if (memcmp(start + kPreambleBytes, kLayout, kLayoutBytes) != 0) {
    release();
    return false;
  }
  writer_ = reinterpret_cast<const WriterRecord*>(start + kWriterOffset);
  return true;
}

void CollectorMemory::release() {
  if (mapping_ != nullptr) munmap(mapping_, kMappedBytes);
  mapping_ = nullptr;
  writer_ = nullptr;
}

}  // namespace tidemark
