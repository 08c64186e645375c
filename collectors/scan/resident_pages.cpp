#include "scan/resident_pages.h"

#include "core/text_buffer.h"

namespace tidemark::scan {
namespace {

// From the kernel's admin-guide/mm/pagemap.rst.
constexpr uint64_t kPresent = uint64_t{1} << 63;
constexpr uint64_t kSwapped = uint64_t{1} << 62;
constexpr uint64_t kFileOrShared = uint64_t{1} << 61;
constexpr uint64_t kExclusive = uint64_t{1} << 56;

constexpr uint64_t kBlindSlackBytes = 512 << 20;

}  // namespace

void ResidentPages::open(bool onlyOwn) {
  onlyOwn_ = onlyOwn;
  pageBits_ = bitWidth(getpagesize()) - 1;
  file_ = kernel::open("/proc/self/pagemap", O_RDONLY);
  window_.resize(kWindowPages);
  if (file_ >= 0) return;
  // A process that has changed its user may not read its own map. Pages are then read blindly, but not far more than
  // are resident.
  char text[128];
  kernel::readText("/proc/self/statm", text, sizeof text);
  blindPages_ = 2 * parseNumber(text + strcspn(text, " ") + (*text != 0 ? 1 : 0)) + (kBlindSlackBytes >> pageBits_);
}

uintptr_t ResidentPages::firstIn(uintptr_t start, uintptr_t end) {
  if (file_ < 0) {
    if (blindPages_-- == 0) giveUp(ScanOutcome::NoProc);
    return start;
  }
  const uintptr_t lastPage = (end - 1) >> pageBits_;
  for (uintptr_t page = start >> pageBits_; page <= lastPage; page++) {
    if (page - firstPage_ >= pageCount_) {
      checkDeadline();
      const size_t wanted = lesser(lastPage - page + 1, kWindowPages);
      const long got = kernel::call(SYS_pread64, file_, window_.begin(), wanted * 8, page * 8);
      if (got < 8) giveUp(ScanOutcome::NoProc);
      firstPage_ = page;
      pageCount_ = got / 8;
    }
    const uint64_t entry = window_[page - firstPage_];
    const bool isChanged = !onlyOwn_ || (entry & (kExclusive | kFileOrShared)) != 0;
    if ((entry & kSwapped) != 0 || ((entry & kPresent) != 0 && isChanged)) return greater(start, page << pageBits_);
  }
  return end;
}

}  // namespace tidemark::scan
