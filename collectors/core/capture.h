// The capture file. Records live in a shared mapping of it, so they outlast any death of the process.
// It holds no descriptor, calls no allocator, and any thread may append.
//
// The file is opened only once, since a daemon may soon give up its descriptors or its right to open files. It grows in
// three steps: its length is raised by path, the last part of its mapping is enlarged by mremap, and its blocks are
// claimed by page faults. Only the first step needs any right, and it is taken ahead when the program confines itself.
#pragma once
#include <string.h>

#include "core/spin_lock.h"
#include "records.h"

namespace tidemark {

// A record in the capture, and the ref by which other records name it.
template <class Record>
struct Placed {
  Record* record;
  Ref ref;

  explicit operator bool() const { return record != nullptr; }
  Record* operator->() const { return record; }
  // Readers skip a record until this is called.
  Ref publish() const {
    store(record->header.kind, Record::kKind);
    return ref;
  }
};

// Must start zeroed.
class Capture {
 public:
  static constexpr size_t kChunkBytes = size_t{64} << 10;  // No record spans two chunks.
  static constexpr size_t kConfinedBytes = size_t{1} << 30;
  static constexpr size_t kMaxBlobBytes = kChunkBytes / 2;

  // The claim of a profile leaves an empty file of this name and the id. Where no inode is left, a process renames it
  // to be its capture, so that the profile still says that one is missing.
  static constexpr char kSparePrefix[] = ".claim-spare-";

  // Creates PROFILE/captures/HOST-PID-TIME.ID.capture. Returns 0 or an errno.
  int open(const char* profile, const char* profileId, Role role, pid_t pid);

  // A zeroed record with `tailBytes` after it, or none if the file cannot grow.
  template <class Record>
  Placed<Record> reserve(size_t tailBytes = 0, size_t alignment = 8) {
    const Ref ref = reserveBytes(sizeof(Record) + tailBytes, alignment);
    return {ref != 0 ? &at<Record>(ref) : nullptr, ref};
  }

  // Writes a whole record, whose header is ignored. Returns 0 if the file cannot grow.
  template <class Record>
  Ref append(Record value) {
    const Placed<Record> placed = reserve<Record>();
    if (!placed) return 0;
    value.header = placed->header;
    *placed.record = value;
    return placed.publish();
  }

  // Keeps at most kMaxBlobBytes. With null `data` the bytes are left zero, for blobData to fill.
  TM_EXPORT Ref blob(const void* data, size_t length);
  Ref text(const char* text) { return blob(text, strlen(text)); }
  char* blobData(Ref ref) { return reinterpret_cast<char*>(&at<BlobRecord>(ref) + 1); }

  template <class Record>
  TM_INLINE Record& at(Ref ref) {
    constexpr size_t kChunkWords = kChunkBytes / 8;
    return *reinterpret_cast<Record*>(chunks_[ref / kChunkWords] + ref % kChunkWords * 8);
  }

  // Takes the page faults of the records to come, as many as came since the last call. For one background thread.
  TM_EXPORT void prepareAhead();

  // Gives the file a length that will last, as a hole that takes no space.
  void prepareForConfinement();
  // Frees the address space of all but the first and the latest records, which only appending may touch afterwards.
  void unmapOldRecords();
  size_t unmappableBytes() const;

  WriterRecord& writer() { return *writer_; }
  const char* path() const { return path_; }
  // Once the file cannot grow for good, the collector stops recording.
  bool stopped() const { return load(writer_->stopped) != 0; }

 private:
  static constexpr size_t kMaxChunks = size_t{1} << 16;

  TM_EXPORT Ref reserveBytes(size_t bytes, size_t alignment);
  enum class Need : bool { Now, Later };
  bool growTo(size_t end, Need need);
  int begin(int file);
  int lengthen(size_t bytes);
  int mapMore();
  int claim(size_t end);
  void takeSpare(const char* profile, const char* profileId) const;
  void describeWriter(WriterRecord& writer, Role role, pid_t pid);

  WriterRecord* writer_;
  // Each of these is at most the next.
  alignas(kCacheLine) uint64_t used_;
  uint64_t claimed_;
  uint64_t mapped_;
  uint64_t length_;
  uint64_t usedBefore_;
  char* tail_;  // A mapping of the chunk after `mapped_`.
  bool syncsClaims_;
  SpinLock growing_;
  char path_[4096];
  char* chunks_[kMaxChunks];
};

}  // namespace tidemark
