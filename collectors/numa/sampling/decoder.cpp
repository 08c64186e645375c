#include "numa/sampling/decoder.h"

#ifndef TIDEMARK_ZYDIS

namespace tidemark::numa {

void loadDecoder() {}
bool hasDecoder() { return false; }
Access nextAccess(const ucontext_t& /*context*/) { return {}; }
Access slowAccess(const ucontext_t& /*context*/) { return {}; }

}  // namespace tidemark::numa

#else

#include <Zydis/Zydis.h>
#include <dlfcn.h>

#include "numa/state.h"

namespace tidemark::numa {
namespace {

// Decoding falls into step with the instructions within a few of them, wherever it starts.
constexpr uintptr_t kLookBack = 64;

ZydisDecoder decoder;
decltype(&ZydisDecoderDecodeFull) decodeFull;
decltype(&ZydisDecoderDecodeInstruction) decodeBare;
decltype(&ZydisRegisterGetLargestEnclosing) enclosingRegister;

template <class Function>
bool bind(Function& function, void* library, const char* name) {
  return (function = reinterpret_cast<Function>(dlsym(library, name))) != nullptr;
}

ZydisRegister whole(ZydisRegister part) { return enclosingRegister(ZYDIS_MACHINE_MODE_LONG_64, part); }

class Instruction {
 public:
  Instruction(uintptr_t pc, uintptr_t end) : pc_(pc) {
    valid_ = pc < end && ZYAN_SUCCESS(decodeFull(&decoder, reinterpret_cast<void*>(pc), end - pc, &info_, operands_));
  }

  bool is(ZydisMnemonic mnemonic) const { return valid_ && info_.mnemonic == mnemonic; }
  bool repeats() const { return valid_ && info_.meta.category == ZYDIS_CATEGORY_STRINGOP; }
  bool branches() const { return valid_ && info_.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE; }

  // With `hasRun`, the registers are those that it left.
  Access access(const ucontext_t& context, bool hasRun) const {
    if (!valid_ || info_.mnemonic == ZYDIS_MNEMONIC_NOP) return {};
    for (const ZydisDecodedOperand& operand : *this) {
      if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.type == ZYDIS_MEMOP_TYPE_AGEN) continue;
      if (hasRun && (changes(operand.mem.base) || changes(operand.mem.index))) return {};
      uint64_t base = 0;
      uint64_t index = 0;
      if (!read(context, operand.mem.base, base) || !read(context, operand.mem.index, index)) return {};
      const bool isThreadLocal = operand.mem.segment == ZYDIS_REGISTER_FS || operand.mem.segment == ZYDIS_REGISTER_GS;
      const uintptr_t address = base + index * operand.mem.scale + operand.mem.disp.value;
      return {pc_, address | isThreadLocal, (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0, isThreadLocal};
    }
    return {};
  }

  const ZydisDecodedOperand* begin() const { return operands_; }
  const ZydisDecodedOperand* end() const { return operands_ + info_.operand_count; }

 private:
  bool changes(ZydisRegister name) const {
    if (name == ZYDIS_REGISTER_NONE || name == ZYDIS_REGISTER_RIP) return false;
    for (const ZydisDecodedOperand& operand : *this) {
      const bool written =
          operand.type == ZYDIS_OPERAND_TYPE_REGISTER && (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
      if (written && whole(operand.reg.value) == whole(name)) return true;
    }
    return false;
  }

  bool read(const ucontext_t& context, ZydisRegister name, uint64_t& value) const {
    constexpr int kPlaces[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                               REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    if (name == ZYDIS_REGISTER_NONE) return true;
    if (name == ZYDIS_REGISTER_RIP) return value = pc_ + info_.length, true;
    if (name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15) {
      return value = context.uc_mcontext.gregs[kPlaces[name - ZYDIS_REGISTER_RAX]], true;
    }
    // A gather or a scatter is taken for its first element. Whether its indices have 32 or 64 bits is in its opcode.
    const auto vector = static_cast<unsigned>(whole(name) - ZYDIS_REGISTER_ZMM0);
    if (vector >= 16 || context.uc_mcontext.fpregs == nullptr) return false;
    memcpy(&value, context.uc_mcontext.fpregs->_xmm[vector].element, sizeof value);
    if (info_.opcode % 2 == 0) value = static_cast<int32_t>(value);
    return true;
  }

  uintptr_t pc_;
  bool valid_;
  ZydisDecodedInstruction info_;
  ZydisDecodedOperand operands_[ZYDIS_MAX_OPERAND_COUNT];
};

// The page beside the one that runs may be unmapped, and code may be executable without being readable.
Instruction instructionAt(uintptr_t pc) {
  const uintptr_t end = pc + ZYDIS_MAX_INSTRUCTION_LENGTH;
  if (!kernel::isReadable(pc)) return {pc, pc};
  return {pc, end % kPageBytes > pc % kPageBytes || kernel::isReadable(end) ? end : end & -kPageBytes};
}

// The start of the instruction that ends at `pc`, or `pc`.
uintptr_t startBefore(uintptr_t pc) {
  if (!kernel::isReadable(pc - 1)) return pc;
  const uintptr_t page = (pc - 1) & -kPageBytes;
  const uintptr_t first = pc - kLookBack >= page || kernel::isReadable(pc - kLookBack) ? pc - kLookBack : page;
  for (uintptr_t start = first; start < lesser(pc, first + ZYDIS_MAX_INSTRUCTION_LENGTH); start++) {
    ZydisDecodedInstruction info;
    for (uintptr_t at = start; ZYAN_SUCCESS(decodeBare(&decoder, nullptr, reinterpret_cast<void*>(at), pc - at, &info));
         at += info.length) {
      if (at + info.length == pc) return at;
    }
  }
  return pc;
}

}  // namespace

// It is not linked, so that a node without the library still runs the program.
void loadDecoder() {
  const char* path = api::setting("TIDEMARK_NUMA_ZYDIS");
  void* library = path != nullptr ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : nullptr;
  decltype(&ZydisDecoderInit) initialise = nullptr;
  const bool loaded = library != nullptr && bind(initialise, library, "ZydisDecoderInit") &&
                      ZYAN_SUCCESS(initialise(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) &&
                      bind(decodeBare, library, "ZydisDecoderDecodeInstruction") &&
                      bind(enclosingRegister, library, "ZydisRegisterGetLargestEnclosing") &&
                      bind(decodeFull, library, "ZydisDecoderDecodeFull");
  if (!loaded) dlerror();  // The program must not find our error.
}

bool hasDecoder() { return decodeFull != nullptr; }

Access nextAccess(const ucontext_t& context) {
  return hasDecoder() ? instructionAt(pcOf(context)).access(context, false) : Access{};
}

Access slowAccess(const ucontext_t& context) {
  if (!hasDecoder()) return {};
  const uintptr_t pc = pcOf(context);
  const Instruction next = instructionAt(pc);
  if (next.repeats()) return next.access(context, false);
  const Instruction previous(startBefore(pc), pc);
  // A thread that spins at a barrier waits for other threads, and not for memory.
  if (previous.is(ZYDIS_MNEMONIC_PAUSE) || next.is(ZYDIS_MNEMONIC_PAUSE)) return {};
  const Access done = previous.branches() ? Access{} : previous.access(context, true);
  return done.address != 0 ? done : next.access(context, false);
}

}  // namespace tidemark::numa

#endif
