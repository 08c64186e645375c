#include "core/capture.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "core/text_buffer.h"

namespace tidemark {
namespace {

struct Preamble {
  char magic[8];
  uint32_t containerVersion;
  uint32_t layoutBytes;
};

constexpr size_t kLargestStep = size_t{4} << 20;
constexpr size_t kLayoutBytes = sizeof kLayout - 1;
static_assert(sizeof(Preamble) + kLayoutBytes + sizeof(WriterRecord) + kCacheLine < Capture::kChunkBytes);

// Writing through a mapping to a block that the disk cannot supply raises SIGBUS, so blocks are claimed first.
int claimBlocks(int file, size_t offset, size_t bytes) {
  rlimit limit{};  // Past this limit the kernel would send the program SIGXFSZ.
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes > limit.rlim_cur) return EFBIG;
  long result = kernel::call(SYS_fallocate, file, 0, offset, bytes);
  if (result == -EOPNOTSUPP || result == -ENOSYS) {
    static char zeros[Capture::kChunkBytes];
    for (size_t done = 0; done < bytes; done += result) {
      result = kernel::call(SYS_pwrite64, file, zeros, lesser(sizeof zeros, bytes - done), offset + done);
      if (result <= 0) return result < 0 ? static_cast<int>(-result) : ENOSPC;
    }
    result = kernel::call(SYS_fdatasync, file);  // A network file system reports a full disk only now.
  }
  return result < 0 ? static_cast<int>(-result) : 0;
}

// Field 22 of /proc/PID/stat. Counting starts after the name, which may hold spaces and brackets.
uint64_t readKernelStartTime(pid_t pid, char* scratch, size_t capacity) {
  char path[32];
  kernel::readText(TextBuffer(path).add("/proc/").addNumber(pid).add("/stat").text(), scratch, capacity);
  const char* field = strrchr(scratch, ')');
  for (int number = 2; field != nullptr && number < 22; number++) field = strchr(field + 1, ' ');
  return field != nullptr ? parseNumber(field + 1) : 0;
}

}  // namespace

// Uses path_ as scratch space, since the calling thread may have little stack left.
void Capture::describeWriter(WriterRecord& writer, Role role, pid_t pid) {
  const KeepErrno keep;
  writer.role = role;
  writer.pid = pid;
  writer.parentPid = getppid();
  writer.kernelStartTime = readKernelStartTime(pid, path_, sizeof path_);
  memset(path_, 0, 64);
  kernel::call(SYS_readlinkat, AT_FDCWD, "/proc/self/ns/pid", path_, 63);
  if (const char* number = strchr(path_, '[')) writer.pidNamespace = parseNumber(number + 1);
  kernel::readText("/proc/sys/kernel/random/boot_id", writer.bootId, sizeof "01234567-0123-0123-0123-0123456789ab");
  auto* system = reinterpret_cast<utsname*>(path_);
  uname(system);
  TextBuffer(writer.host).add(system->nodename);
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  writer.startSeconds = now.tv_sec;
  writer.startNanoseconds = now.tv_nsec;
  writer.startMonotonicNs = kernel::monotonicNs();
}

int Capture::open(const char* profile, const char* profileId, Role role, pid_t pid) {
  WriterRecord writer{};
  describeWriter(writer, role, pid);
  TextBuffer path(path_);
  path.add(profile).add("/captures/");
  for (const char* letter = writer.host; *letter != 0; letter++) path.add(*letter == '/' ? "_" : letter, 1);
  path.add("-").addNumber(pid).add("-").addNumber(writer.startMonotonicNs);
  if (profileId != nullptr) path.add(".").add(profileId);
  path.add(".capture");
  if (path.overflowed()) return ENAMETOOLONG;

  const int file = kernel::open(path_, O_RDWR | O_CREAT | O_EXCL, 0666);
  if (file < 0) return -file;
  const int error = extend(file);
  kernel::close(file);
  if (error != 0) return error;  // The empty file stays, and tells the reader that a process went unrecorded.

  auto* preamble = reinterpret_cast<Preamble*>(chunks_[0]);
  memcpy(preamble + 1, kLayout, kLayoutBytes);
  preamble->containerVersion = 1;
  preamble->layoutBytes = kLayoutBytes;
  used_ = roundUp(sizeof(Preamble) + kLayoutBytes, kCacheLine);
  writer_ = reinterpret_cast<WriterRecord*>(chunks_[0] + used_);
  append(writer);
  signalFence();
  memcpy(preamble->magic, "TIDEMARK", sizeof preamble->magic);
  return 0;
}

// Maps the next part of the file, half as large as all before it.
int Capture::extend(int file) {
  const size_t bytes = lesser(roundUp(mapped_ / 2 + 1, kChunkBytes), kLargestStep);
  if (const int error = claimBlocks(file, mapped_, bytes)) return error;
  auto* memory = static_cast<char*>(kernel::map(bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, mapped_));
  if (memory == nullptr) return ENOMEM;
  kernel::call(SYS_madvise, memory, bytes, MADV_DONTDUMP);
  // A child keeps the first chunk, to say there if it cannot have a capture of its own.
  if (mapped_ > 0) kernel::call(SYS_madvise, memory, bytes, MADV_DONTFORK);
  for (size_t done = 0; done < bytes; done += kChunkBytes) chunks_[(mapped_ + done) / kChunkBytes] = memory + done;
  store(mapped_, mapped_ + bytes);
  return 0;
}

bool Capture::growTo(size_t end, Need need) {
  const Locked locked(growing_);
  while (mapped_ < end && !stopped()) {
    int error = 0;
    if (mapped_ + kLargestStep <= kMaxChunks * kChunkBytes) {
      const int file = kernel::open(path_, O_RDWR);
      if (file == -EMFILE || file == -ENFILE) return false;  // Descriptors may be free again later.
      error = file < 0 ? -file : extend(file);
      if (file >= 0) kernel::close(file);
      if (error == 0) continue;
    }
    if (need == Need::Later) return false;  // What is left may be enough.
    writer_->stopErrno = error;
    store(writer_->stopped, 1);
  }
  return mapped_ >= end;
}

void Capture::prepareAhead() {
  constexpr int kPopulateWrite = 23;  // MADV_POPULATE_WRITE, which kernels before 5.14 refuse.
  const uint64_t used = load(used_);
  const uint64_t end = used + lesser<uint64_t>(2 * (used - exchange(usedBefore_, used)), kLargestStep);
  if (end > load(mapped_) && !growTo(end, Need::Later)) return;
  for (prepared_ = greater(prepared_, used / kChunkBytes * kChunkBytes); prepared_ < end; prepared_ += kChunkBytes) {
    kernel::call(SYS_madvise, chunks_[prepared_ / kChunkBytes], kChunkBytes, kPopulateWrite);
  }
}

Ref Capture::reserveBytes(size_t bytes, size_t alignment) {
  bytes = roundUp(bytes, alignment);
  for (;;) {
    const uint64_t used = load(used_);
    uint64_t start = roundUp(used, alignment);
    if (start / kChunkBytes != (start + bytes - 1) / kChunkBytes) start = roundUp(start, kChunkBytes);
    if (start + bytes > load(mapped_) && !growTo(start + bytes, Need::Now)) return 0;
    if (!compareAndSwap(used_, used, start + bytes)) continue;
    const Ref ref = start / 8;
    store(at<RecordHeader>(ref).words, bytes / 8);
    signalFence();  // A reader must find the length before any of the content.
    if (start / 4096 != used / 4096 || (start + bytes) / 4096 != start / 4096) store(writer_->fileBytes, start + bytes);
    return ref;
  }
}

Ref Capture::blob(const void* data, size_t length) {
  length = lesser(length, kMaxBlobBytes);
  const Placed<BlobRecord> placed = reserve<BlobRecord>(length);
  if (!placed) return 0;
  placed->length = length;
  if (data != nullptr) memcpy(blobData(placed.ref), data, length);
  return placed.publish();
}

}  // namespace tidemark
