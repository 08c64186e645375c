// The capture, private memory, locks and the small tables.
#include <sys/resource.h>
#include <sys/wait.h>

#include "core/text_buffer.h"
#include "unit.h"

using namespace tidemark;

extern "C" void* __real__ZN8tidemark15allocatePrivateEmNS_4LifeE(size_t bytes, Life life);
static char* fromArena(size_t bytes) {
  return static_cast<char*>(__real__ZN8tidemark15allocatePrivateEmNS_4LifeE(bytes, Life{}));
}

static bool isAll(const char* bytes, size_t count, int value) {
  return count == 0 || (bytes[0] == static_cast<char>(value) && memcmp(bytes, bytes + 1, count - 1) == 0);
}

UNIT(spinLockAdmitsOneThread) {
  static SpinLock lock;
  long total = 0;
  onThreads([&](int number) {
    REPEAT(5000) {
      if (number % 2 == 0) {
        const Locked locked(lock);
        total++;
      } else if (const Held held(lock); held) {
        total++;
      }
    }
  });
  CHECK(total == kThreads * 5000L);
  CHECK(lock.tryLock() && !lock.tryLock());
}

UNIT(lockedHoldsSignalsBack) {
  static volatile sig_atomic_t arrived;
  signal(SIGUSR1, [](int) { arrived = 1; });
  static SpinLock lock;
  {
    const Locked locked(lock);
    raise(SIGUSR1);
    CHECK(arrived == 0);
  }
  usleep(1);  // ThreadSanitizer delivers a signal in the next call that blocks.
  CHECK(arrived == 1);
}

UNIT(arenaGivesZeroedMemoryThatNeverOverlaps) {
  onThreads([](int number) {
    Random random(number);
    struct {
      char* memory;
      size_t bytes;
    } parts[200];
    for (auto& [memory, bytes] : parts) {
      bytes = 1 + random.below(random.below(50) == 0 ? 3 << 20 : 5000);
      memory = fromArena(bytes);
      CHECK(reinterpret_cast<uintptr_t>(memory) % kCacheLine == 0 && isAll(memory, bytes, 0));
      memset(memory, number + 1, bytes);
    }
    for (const auto& [memory, bytes] : parts) CHECK(isAll(memory, bytes, number + 1));
  });
}

UNIT(arenaCountsWhatItHolds) {
  constexpr size_t kBytes = 1 << 20;
  const auto before = process.capture.writer().privateBytes;
  char* memory = fromArena(kBytes);
  memset(memory, 1, kBytes);
  CHECK(process.capture.writer().privateBytes == before + kBytes);
  releasePrivate(memory, kBytes);
  CHECK(process.capture.writer().privateBytes == before && isAll(memory, kBytes, 0));
}

UNIT(arenaIsZeroInAChild) {
  char* memory = fromArena(100);
  memset(memory, 1, 100);
  const pid_t child = fork();
  if (child == 0) _exit(isAll(memory, 100, 0) ? 0 : 1);
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child && status == 0 && isAll(memory, 100, 1));
}

UNIT(vectorKeepsItsItemsAsItGrows) {
  static Vector<int> numbers;
  REPEAT(200'000) {
    CHECK(numbers.reserve(i + 1));
    numbers[i] = i;
  }
  REPEAT(200'000) CHECK(numbers[i] == i);
}

UNIT(wordMapAgreesWithAnArray) {
  constexpr uint64_t kKeys = 40'000, kStride = 4096;
  static uint64_t model[kKeys];
  static WordMap map;
  Random random(1);
  REPEAT(rounds(150'000)) {
    const uint64_t index = 1 + random.below(kKeys - 100);
    CHECK(map.find(index * kStride) == model[index]);
    if (i % 10'000 == 9999) {
      map.forget({index * kStride, 100 * kStride});
      memset(&model[index], 0, 100 * sizeof *model);
    } else if (i % 2 == 0) {
      CHECK(map.set(index * kStride, model[index] = random.word()));
    } else {
      if (model[index] == 0) model[index] = i;
      CHECK(map.obtain(index * kStride, [i] { return i; }) == model[index]);
    }
  }
}

UNIT(wordMapNeverGivesAReaderAWrongValue) {
  constexpr uint64_t kKeys = 100'000;
  static WordMap map;
  uint64_t latest = 0;
  onThreads([&](int number) {
    Random random(number);
    if (number == 0) {
      for (uint64_t key = 1; key <= kKeys; store(latest, key++)) CHECK(map.set(key, key * 3));
    }
    for (uint64_t known; (known = load(latest)) < kKeys;) {
      const uint64_t key = 1 + random.below(known + 2), value = map.find(key);
      CHECK(value == 0 || value == key * 3);
    }
  });
  for (uint64_t key = 1; key <= kKeys; key++) CHECK(map.find(key) == key * 3);
}

UNIT(captureGoesOnIfItCannotGrowAhead) {
  Capture& capture = process.capture;
  REPEAT(10) CHECK(capture.blob(nullptr, 30'000) != 0);
  const rlimit full{1, 1};
  CHECK(setrlimit(RLIMIT_FSIZE, &full) == 0);
  capture.prepareAhead();
  CHECK(!capture.stopped());
}

UNIT(captureTakesRecordsFromManyThreads) {
  Capture& capture = process.capture;
  onThreads([&](int number) {
    Random random(number);
    static thread_local char text[Capture::kMaxBlobBytes];
    memset(text, number + 1, sizeof text);
    struct {
      Ref ref;
      size_t length;
    } blobs[2000];
    for (auto& [ref, length] : blobs) {
      length = random.below(random.below(40) == 0 ? sizeof text + 1 : 100);
      CHECK((ref = capture.blob(text, length)) != 0);
    }
    for (const auto& [ref, length] : blobs) {
      const auto& record = capture.at<BlobRecord>(ref);
      const size_t bytes = size_t{record.header.words} * 8;
      CHECK(record.header.kind == BlobRecord::kKind && record.length == length && bytes >= sizeof record + length);
      CHECK(size_t{ref} * 8 % Capture::kChunkBytes + bytes <= Capture::kChunkBytes);
      CHECK(isAll(capture.blobData(ref), length, number + 1));
    }
  });
}

UNIT(noticesSayWhenThereAreTooMany) {
  static char file[1 << 20];
  REPEAT(300) {
    const size_t bytes = kernel::readText(process.capture.path(), file, sizeof file);
    CHECK((memmem(file, bytes, "notices-unlogged", 16) != nullptr) == (i > 255));
    char detail[8];
    notice("code", TextBuffer(detail).addNumber(i).text());
  }
}

UNIT(textBufferStopsAtItsEnd) {
  char text[8];
  TextBuffer buffer(text);
  CHECK(!buffer.add("abcd", 2).addNumber(12345).overflowed() && strcmp(text, "ab12345") == 0);
  CHECK(buffer.add("x").overflowed() && strcmp(text, "ab12345") == 0);
}
