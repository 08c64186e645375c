#include "supervisor/scratch.h"

#include <sys/stat.h>

#include "supervisor/capture_header.h"
#include "supervisor/clock.h"
#include "supervisor/folders.h"
#include "supervisor/messages.h"

namespace tidemark {
namespace {

constexpr uint64_t kFirstPauseNs = 250 * kMillisecondNs;
constexpr uint64_t kLongestPauseNs = 30 * kSecondNs;
// Copying takes at most a tenth of the time, however slow the file server is.
constexpr uint64_t kRestPerWork = 9;
constexpr size_t kStackBytes = size_t{512} << 10;

// Only one thread copies at a time.
alignas(kCacheLine) char buffer[size_t{1} << 20];

int writeAll(int file, const char* bytes, size_t length) {
  for (ssize_t done = 0; length > 0; bytes += done, length -= done) {
    done = write(file, bytes, length);
    if (done <= 0) return done < 0 ? errno : ENOSPC;
  }
  return 0;
}

// With `writer`, the copy has it in place of its own. The hole that a confined process's capture ends in is left out.
int copyContents(int source, int target, const WriterRecord* writer) {
  WriterRecord latest{};
  for (uint64_t done = 0; !readWriter(source, latest) || done < latest.claimedBytes;) {
    const ssize_t got = read(source, buffer, sizeof buffer);
    if (got < 0) return errno;
    if (got == 0) break;
    if (const int error = writeAll(target, buffer, got)) return error;
    done += got;
  }
  if (writer != nullptr && pwrite(target, writer, sizeof *writer, kWriterOffset) < 0) return errno;
  return fdatasync(target) == 0 || errno == EINVAL ? 0 : errno;
}

// Readers see the earlier copy or this one, never a part.
int replace(const Path& folder, const char* name, int source, const WriterRecord* writer) {
  char hidden[NAME_MAX + 1];
  const Path draft(folder.text(), TextBuffer(hidden).add(".").add(name).text());
  const int target = kernel::open(draft.text(), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  if (target < 0) return -target;
  int error = copyContents(source, target, writer);
  if (close(target) != 0 && error == 0) error = errno;
  if (error == 0 && rename(draft.text(), Path(folder.text(), name).text()) != 0) error = errno;
  if (error != 0) unlink(draft.text());
  return error;
}

}  // namespace

// A capture whose process has ended is moved, so it is copied whole once. Any other copy says that it is not the last.
int Scratch::copy(const char* name, Round round) const {
  const Path path(Path(folder_, "captures").text(), name);
  const int source = kernel::open(path.text(), O_RDONLY);
  if (source < 0) return -source;
  const bool isLast = round == Round::kLast;
  WriterRecord writer{};
  const bool hasWriter = readWriter(source, writer);
  const bool isWhole = hasWriter && isOfThisMachine(writer) ? isGone(writer) : isLast;
  writer.copiedNs = kernel::monotonicNs();
  writer.copierPid = isLast ? 0 : getpid();
  writer.copierStartTime = readStat(getpid()).startTime;
  const int error =
      hasWriter || isLast ? replace(Path(claim_.folder(), "captures"), name, source, isWhole ? nullptr : &writer) : 0;
  kernel::close(source);
  if (error == 0 && (isWhole || isLast)) unlink(path.text());
  return error;
}

// Our own capture goes last: once a reader sees that the run has ended, the others are there.
int Scratch::copyAll(Round round) const {
  DIR* folder = opendir(Path(folder_, "captures").text());
  if (folder == nullptr) return errno;
  char own[NAME_MAX + 1] = "";
  int error = 0;
  while (const dirent* entry = readdir(folder)) {
    if (isCaptureOf(entry->d_name, getpid()) && own[0] == 0) {
      TextBuffer(own).add(entry->d_name);
    } else if (entry->d_name[0] != '.') {
      error = greater(error, copy(entry->d_name, round));
    }
  }
  closedir(folder);
  return own[0] != 0 && (error == 0 || round == Round::kInterim) ? greater(error, copy(own, round)) : error;
}

void* Scratch::copyUntilFinished(void* scratch) {
  auto& self = *static_cast<Scratch*>(scratch);
  for (uint64_t pauseNs = kFirstPauseNs;;) {
    timespec until{};
    clock_gettime(CLOCK_REALTIME, &until);
    const uint64_t ns = until.tv_nsec + pauseNs;
    until = {until.tv_sec + static_cast<time_t>(ns / kSecondNs), static_cast<long>(ns % kSecondNs)};
    sem_timedwait(&self.wake_, &until);
    while (sem_trywait(&self.wake_) == 0) {
    }
    if (load(self.finishing_)) return nullptr;
    const uint64_t beforeNs = kernel::monotonicNs();
    self.copyAll(Round::kInterim);  // What fails is tried again, and reported by the last round.
    pauseNs = greater(lesser(2 * pauseNs, kLongestPauseNs), (kernel::monotonicNs() - beforeNs) * kRestPerWork);
  }
}

bool Scratch::make(const char* place) {
  bool created = false;
  int error = makeFolder(place, created);
  makeAbsolute(Path(place, "tidemark-XXXXXX").text(), folder_);
  if (error == 0 && (mkdtemp(folder_) == nullptr || mkdir(Path(folder_, "captures").text(), 0777) != 0)) error = errno;
  if (error != 0) say("cannot write to %s (%s); give --scratch a folder that you can write to", place, strerror(error));
  return error == 0;
}

const char* Scratch::prepare() const {
  if (folder_[0] == 0) return claim_.folder();
  createFile(spareOf(folder_, claim_.id()));
  return folder_;
}

void Scratch::start() {
  if (folder_[0] == 0) return;
  sem_init(&wake_, 0, 0);
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  started_ = pthread_create(&thread_, &attributes, copyUntilFinished, this) == 0;
  pthread_attr_destroy(&attributes);
}

void Scratch::hurry() {
  if (started_) sem_post(&wake_);
}

void Scratch::finish() {
  if (folder_[0] == 0) return;
  store(finishing_, true);
  hurry();
  if (started_) pthread_join(thread_, nullptr);
  if (const int error = copyAll(Round::kLast)) {
    say("cannot copy to the profile (%s); move %s/captures/* to %s/captures", strerror(error), folder_, claim_.shown());
  }
  remove();
}

void Scratch::remove() const {
  if (folder_[0] == 0) return;
  unlink(spareOf(folder_, claim_.id()).text());
  if (rmdir(Path(folder_, "captures").text()) == 0) rmdir(folder_);
}

}  // namespace tidemark
