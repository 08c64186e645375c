#include "core/stacks/go_stack.h"

#include "core/process/process.h"

namespace tidemark {
namespace {

constexpr uint32_t kGoBuildId = 4;
constexpr size_t kSearchedBytes = 48;

// When C returns, runtime.asmcgocall loads the goroutine and the depth of its stack from its own frame. Those
// instructions tell it from other code, without symbols, and say where each version of Go keeps the two.
bool findSwitchOfStacks(const uint8_t* code, UnwindRule& rule) {
#if defined(__x86_64__)
  // mov G(%rsp), %rdi; mov 8(%rdi), %rsi; sub DEPTH(%rsp), %rsi. An offset of 0 has a shorter form.
  for (const uint8_t* at = code; at + 14 <= code + kSearchedBytes; at++) {
    if (memcmp(at, "\x48\x8b\x7c\x24", 4) != 0 || memcmp(at + 5, "\x48\x8b\x77\x08\x48\x2b", 6) != 0) continue;
    rule.bpOffset = at[4];
    rule.cfaOffset = at[11] == 0x74 ? at[13] : 0;
    return true;
  }
  return false;
#else
  // mov x9, x0; ldr x28, [sp]
  rule.cfaOffset = 8;
  return memcmp(code, "\xe9\x03\x00\xaa\xfc\x03\x40\xf9", 8) == 0;
#endif
}

}  // namespace

bool hasGoCode(const LoadedFile& file) { return file.note("Go\0", kGoBuildId).bytes != 0; }

void warnOfGo(const LoadedFile& file) {
  if (hasGoCode(file)) notice("managed-heap", "Go");
}

UnwindRule findGoRule(const LoadedFile& file, uintptr_t pc) {
  const Elf64_Phdr* segment = file.segment(PT_LOAD, pc);
  if (segment == nullptr || (segment->p_flags & PF_R) == 0) return {};
  UnwindRule rule{UnwindRule::Kind::GoCallsC, {}, 0, 0, 0};
  const bool hasRoom = file.rangeOf(*segment).contains(pc + kSearchedBytes);
  if (hasRoom && findSwitchOfStacks(reinterpret_cast<const uint8_t*>(pc), rule)) return rule;
  return {UnwindRule::Kind::GoFrame, {}, 0, 0, 0};
}

}  // namespace tidemark
