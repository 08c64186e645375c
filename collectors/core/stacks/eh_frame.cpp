#include "core/stacks/eh_frame.h"

namespace tidemark {
namespace {

// .eh_frame_hdr ends in a sorted table of these, relative to its own start. Linkers write no other encoding.
struct IndexEntry {
  int32_t code;
  int32_t description;
};
constexpr uint8_t kIndexEncoding = 0x3b;

uintptr_t searchIndex(AddressRange index, uintptr_t address) {
  DwarfCursor header(index.start, index);
  const auto version = header.read<uint8_t>();
  const auto sectionEncoding = header.read<uint8_t>();
  const auto countEncoding = header.read<uint8_t>();
  if (version != 1 || header.read<uint8_t>() != kIndexEncoding) return 0;
  header.encoded(sectionEncoding);
  const uint64_t count = header.encoded(countEncoding);
  const auto* entries = reinterpret_cast<const IndexEntry*>(header.position());
  if (count > index.bytes || header.take(count * sizeof *entries).failed()) return 0;
  size_t after = 0;
  for (size_t end = count; after < end;) {
    const size_t middle = (after + end) / 2;
    if (index.start + entries[middle].code <= address) {
      after = middle + 1;
    } else {
      end = middle;
    }
  }
  return after > 0 ? index.start + entries[after - 1].description : 0;
}

DwarfCursor openEntry(uintptr_t address, AddressRange bounds) {
  DwarfCursor cursor(address, bounds);
  return cursor.take(cursor.read<uint32_t>());
}

bool readCommon(DwarfCursor entry, FrameDescription& description) {
  if (entry.read<uint32_t>() != 0) return false;
  const auto version = entry.read<uint8_t>();
  DwarfCursor letters = entry;
  while (entry.read<char>() != 0) {
  }
  if (version >= 4) entry.take(2);
  description.codeAlignment = entry.unsignedLeb();
  description.dataAlignment = entry.signedLeb();
  description.returnColumn = version == 1 ? entry.read<uint8_t>() : entry.unsignedLeb();
  char letter = letters.read<char>();
  description.hasAugmentationData = letter == 'z';
  if (description.hasAugmentationData) {
    DwarfCursor data = entry.take(entry.unsignedLeb());
    while ((letter = letters.read<char>()) != 0) {
      if (letter == 'R') description.addressEncoding = data.read<uint8_t>();
      if (letter == 'P') data.encoded(data.read<uint8_t>());
      if (letter == 'L') data.take(1);
      if (letter == 'S') description.isSignalFrame = true;
    }
  }
  description.commonProgram = entry;
  return letter == 0 && !entry.failed();
}

}  // namespace

bool findFrameDescription(const LoadedFile& file, uintptr_t address, FrameDescription& description) {
  const Elf64_Phdr* index = file.segment(PT_GNU_EH_FRAME);
  if (index == nullptr || file.segment(PT_LOAD, file.rangeOf(*index).start) == nullptr) return false;
  const uintptr_t found = searchIndex(file.rangeOf(*index), address);
  const Elf64_Phdr* segment = found != 0 ? file.segment(PT_LOAD, found) : nullptr;
  if (segment == nullptr) return false;

  description = {};
  DwarfCursor entry = openEntry(found, file.rangeOf(*segment));
  const uintptr_t field = entry.position();
  if (!readCommon(openEntry(field - entry.read<uint32_t>(), file.rangeOf(*segment)), description)) return false;
  description.start = entry.encoded(description.addressEncoding);
  const uintptr_t bytes = entry.encoded(description.addressEncoding & 0x0f);
  if (description.hasAugmentationData) entry.take(entry.unsignedLeb());
  description.program = entry;
  return !entry.failed() && AddressRange{description.start, bytes}.contains(address);
}

}  // namespace tidemark
