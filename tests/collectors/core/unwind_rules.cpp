// The reader of .eh_frame, on tables that the assembler wrote and on damaged copies of the C library's.
#include <dlfcn.h>

#include "core/stacks/eh_frame.h"
#include "core/stacks/unwind_rule.h"
#include "unit.h"

using namespace tidemark;
using Kind = UnwindRule::Kind;
using SavedBp = UnwindRule::SavedBp;

#ifdef __x86_64__
// Each nop has a rule of its own. None of it is run.
extern "C" char described[];
asm(R"(
  .pushsection .text
described:
  .cfi_startproc
  nop
  .cfi_def_cfa_offset 16; .cfi_offset rbp, -16; nop
  .cfi_def_cfa_register rbp; nop
  .cfi_remember_state; .cfi_def_cfa rsp, 8; .cfi_restore rbp; nop
  .cfi_restore_state; nop
  .cfi_escape 0x0f, 3, 0x76, 0x78, 0x06, 0x10, 6, 2, 0x76, 0; nop
  .cfi_def_cfa r10, 0; nop
  .cfi_def_cfa rsp, 100000; .cfi_register rbp, r11; nop
  .skip 70000, 0x90
  .cfi_undefined rip; nop
  .cfi_endproc
  nop
  .cfi_startproc; .cfi_signal_frame; nop; .cfi_endproc
  .popsection)");

UNIT(unwindRulesAreThoseThatWereAssembled) {
  const auto start = reinterpret_cast<uintptr_t>(described);
  const auto ruleAt = [start](int offset) { return findUnwindRule(LoadedFile::containing(start), start + offset); };
  const auto is = [&](int offset, Kind kind, int64_t cfaOffset, SavedBp savedBp, int64_t bpOffset) {
    const UnwindRule rule = ruleAt(offset);
    return rule.kind == kind && rule.cfaOffset == cfaOffset && rule.savedBp == savedBp && rule.bpOffset == bpOffset &&
           rule.pcOffset == -8;
  };
  CHECK(is(0, Kind::FromSp, 8, SavedBp::Unchanged, 0));
  CHECK(is(1, Kind::FromSp, 16, SavedBp::AtCfa, -16));
  CHECK(is(2, Kind::FromBp, 16, SavedBp::AtCfa, -16));
  CHECK(is(3, Kind::FromSp, 8, SavedBp::Unchanged, 0));
  CHECK(is(4, Kind::FromBp, 16, SavedBp::AtCfa, -16));
  CHECK(is(5, Kind::StoredAtBp, -8, SavedBp::AtBp, 0));
  CHECK(ruleAt(6).kind == Kind::Unknown);
  CHECK(is(7, Kind::FromSp, 100000, SavedBp::Lost, 0) && is(70007, Kind::FromSp, 100000, SavedBp::Lost, 0));
  CHECK(ruleAt(70008).kind == Kind::Outermost);
  CHECK(ruleAt(70009).kind == Kind::Unknown);
  CHECK(ruleAt(70010).kind == Kind::Signal);
}
#endif

// A file that holds only a copy of another's tables, in a heap block so that a read past them is seen.
class CopiedTables {
 public:
  explicit CopiedTables(const LoadedFile& original) {
    const AddressRange index = original.rangeOf(*original.segment(PT_GNU_EH_FRAME));
    const AddressRange segment = original.rangeOf(*original.segment(PT_LOAD, index.start));
    const size_t bytes = segment.start + segment.bytes - index.start;
    range = {reinterpret_cast<uintptr_t>(memcpy(malloc(bytes), reinterpret_cast<void*>(index.start), bytes)), bytes};
    shift = range.start - index.start;
    memcpy(header_.e_ident, ELFMAG, SELFMAG);
    header_.e_phoff = sizeof header_;
    header_.e_phnum = 2;
    map_.l_addr = reinterpret_cast<uintptr_t>(&header_);
    segments_[0] = {PT_LOAD, PF_R, 0, range.start - map_.l_addr, 0, bytes, bytes, 1};
    segments_[1] = {PT_GNU_EH_FRAME, PF_R, 0, range.start - map_.l_addr, 0, index.bytes, index.bytes, 1};
  }

  LoadedFile file() const { return LoadedFile(&map_); }

  AddressRange range;
  uintptr_t shift;  // The code that the tables describe moves with them.

 private:
  Elf64_Ehdr header_{};
  Elf64_Phdr segments_[2];
  link_map map_{};
};

UNIT(damagedUnwindTablesAreReadWithinBounds) {
  const auto inLibc = reinterpret_cast<uintptr_t>(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"));
  const LoadedFile libc = LoadedFile::containing(inLibc);
  const AddressRange code = libc.rangeOf(*libc.segment(PT_LOAD, inLibc));
  const CopiedTables copy(libc);
  const LoadedFile file = copy.file();
  Random random(6);
  int changed = 0;
  REPEAT(rounds(100'000)) {
    const uintptr_t address = code.start + random.below(code.bytes) + copy.shift;
    FrameDescription entry{};
    if (!findFrameDescription(file, address, entry)) continue;
    const UnwindRule whole = findUnwindRule(file, address);
    const uintptr_t places[] = {copy.range.start, entry.commonProgram.position() - 24, entry.program.position() - 20};
    struct {
      uint8_t* at;
      uint8_t before;
    } damage[4];
    for (auto& [at, before] : damage) {
      const uintptr_t place = places[lesser<uint64_t>(random.below(12) / 2, 2)] + random.below(48);
      at = reinterpret_cast<uint8_t*>(copy.range.contains(place) ? place : copy.range.start);
      before = *at;
      const uint64_t values[] = {before, 0, 0x80, 0xff, random.below(0x17), random.word()};
      *at = values[random.below(6)];
    }
    const UnwindRule rule = findUnwindRule(file, address);
    CHECK(rule.kind <= Kind::Signal && rule.savedBp <= SavedBp::Lost);
    changed += rule.kind != whole.kind || rule.cfaOffset != whole.cfaOffset;
    for (int last = 3; last >= 0; last--) *damage[last].at = damage[last].before;
  }
  CHECK(changed > 10'000);
}
