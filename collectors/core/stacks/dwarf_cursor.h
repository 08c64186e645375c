// Reads the numbers of .eh_frame. Past its end it gives zeros and fails, so a damaged table cannot crash the program.
#pragma once
#include <string.h>

#include "core/base.h"

namespace tidemark {

class DwarfCursor {
 public:
  DwarfCursor() = default;
  DwarfCursor(uintptr_t at, AddressRange bounds) : at_(at), end_(bounds.start + bounds.bytes) {
    if (!bounds.contains(at)) fail();
  }

  bool failed() const { return failed_; }
  bool done() const { return at_ >= end_; }
  uintptr_t position() const { return at_; }

  template <class T>
  T read() {
    T value{};
    if (end_ - at_ < sizeof value) return fail(), value;
    memcpy(&value, reinterpret_cast<const void*>(at_), sizeof value);
    at_ += sizeof value;
    return value;
  }

  uint64_t unsignedLeb() { return leb(false); }
  int64_t signedLeb() { return static_cast<int64_t>(leb(true)); }

  // A cursor over the next `bytes`, which this one skips.
  DwarfCursor take(uint64_t bytes) {
    if (end_ - at_ < bytes) fail();
    DwarfCursor part = *this;
    if (!failed_) part.end_ = at_ += bytes;
    return part;
  }

  // A DW_EH_PE value. It is never followed through an indirection: only personality routines have one.
  uintptr_t encoded(uint8_t encoding) {
    constexpr uint8_t kRelativeToItself = 0x10;
    const uintptr_t base = (encoding & 0x70) == kRelativeToItself ? at_ : 0;
    switch (encoding & 0x0f) {
      case 0x0:
      case 0x4:
      case 0xc:
        return base + read<uint64_t>();
      case 0x1:
        return base + unsignedLeb();
      case 0x2:
        return base + read<uint16_t>();
      case 0x3:
        return base + read<uint32_t>();
      case 0x9:
        return base + signedLeb();
      case 0xa:
        return base + read<int16_t>();
      case 0xb:
        return base + read<int32_t>();
      default:
        return fail(), 0;
    }
  }

  void fail() {
    failed_ = true;
    at_ = end_;
  }

 private:
  uint64_t leb(bool isSigned) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64;) {
      const auto byte = read<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      shift += 7;
      if ((byte & 0x80) != 0) continue;
      return isSigned && shift < 64 && (byte & 0x40) != 0 ? value | ~uint64_t{0} << shift : value;
    }
    return fail(), 0;
  }

  uintptr_t at_ = 0;
  uintptr_t end_ = 0;
  bool failed_ = false;
};

}  // namespace tidemark
