#include "core/stacks/unwind_rule.h"

#include "core/stacks/eh_frame.h"
#include "core/stacks/registers.h"

namespace tidemark {
namespace {

using Kind = UnwindRule::Kind;
using SavedBp = UnwindRule::SavedBp;

// DW_CFA_*, from section 6.4.2 of DWARF 5. The first three carry an operand in their low six bits.
enum Operation : uint8_t {
  kAdvanceShort = 0x40,
  kOffsetShort = 0x80,
  kRestoreShort = 0xc0,
  kNop = 0,
  kSetLocation,
  kAdvance1,
  kAdvance2,
  kAdvance4,
  kOffset,
  kRestore,
  kUndefined,
  kSameValue,
  kRegister,
  kRememberState,
  kRestoreState,
  kDefineCfa,
  kDefineCfaRegister,
  kDefineCfaOffset,
  kDefineCfaExpression,
  kExpression,
  kOffsetSigned,
  kDefineCfaSigned,
  kDefineCfaOffsetSigned,
  kValueOffset,
  kValueOffsetSigned,
  kValueExpression,
  kToggleSignedReturn = 0x2d,  // aarch64
  kGnuArgumentsSize,
  kGnuNegativeOffset,
};

constexpr uint8_t kOpBasePointerPlus = 0x70 + kDwarfBp;  // DW_OP_bregN
constexpr uint8_t kOpDereference = 0x06;

struct Location {
  enum How : uint8_t { Same, Undefined, AtCfa, AtBp, Elsewhere } how;
  int32_t offset;
};

struct Row {
  Kind cfaKind;
  int64_t cfaOffset;
  Location bp;
  Location pc;
};

class Interpreter {
 public:
  Interpreter(const FrameDescription& description, uintptr_t target)
      : description_(description), location_(description.start), target_(target) {}

  bool run() {
    if (!run(description_.commonProgram)) return false;
    initial_ = row_;
    return run(description_.program);
  }
  const Row& row() const { return row_; }

 private:
  static constexpr size_t kMaxRemembered = 4;

  bool run(DwarfCursor program) {
    while (!program.done() && location_ <= target_) {
      const auto byte = program.read<uint8_t>();
      const uint8_t operand = byte & 0x3f;
      if ((byte & 0xc0) == kAdvanceShort) {
        advance(operand);
      } else if ((byte & 0xc0) == kOffsetShort) {
        set(operand, Location::AtCfa, scaled(program.unsignedLeb()));
      } else if ((byte & 0xc0) == kRestoreShort) {
        restore(operand);
      } else if (!stepLocation(byte, program) && !stepCfa(byte, program) && !stepRegister(byte, program)) {
        return false;
      }
    }
    return !program.failed();
  }

  bool stepLocation(uint8_t operation, DwarfCursor& program) {
    switch (operation) {
      case kNop:
      case kToggleSignedReturn:
        return true;
      case kSetLocation:
        location_ = program.encoded(description_.addressEncoding);
        return true;
      case kAdvance1:
        return advance(program.read<uint8_t>());
      case kAdvance2:
        return advance(program.read<uint16_t>());
      case kAdvance4:
        return advance(program.read<uint32_t>());
      case kRememberState:
        if (rememberedCount_ == kMaxRemembered) program.fail();
        if (rememberedCount_ < kMaxRemembered) remembered_[rememberedCount_++] = row_;
        return true;
      case kRestoreState:
        if (rememberedCount_ == 0) program.fail();
        if (rememberedCount_ > 0) row_ = remembered_[--rememberedCount_];
        return true;
      case kGnuArgumentsSize:
        program.unsignedLeb();
        return true;
      default:
        return false;
    }
  }

  bool stepCfa(uint8_t operation, DwarfCursor& program) {
    if (operation == kDefineCfaExpression) {
      DwarfCursor expression = program.take(program.unsignedLeb());
      const bool fromBp = expression.read<uint8_t>() == kOpBasePointerPlus;
      row_.cfaOffset = expression.signedLeb();
      const bool stored = fromBp && expression.read<uint8_t>() == kOpDereference && expression.done();
      row_.cfaKind = stored ? Kind::StoredAtBp : Kind::Unknown;
      return true;
    }
    const bool hasRegister =
        operation == kDefineCfa || operation == kDefineCfaSigned || operation == kDefineCfaRegister;
    if (hasRegister) {
      const uint64_t number = program.unsignedLeb();
      row_.cfaKind = number == kDwarfSp ? Kind::FromSp : number == kDwarfBp ? Kind::FromBp : Kind::Unknown;
    }
    if (operation == kDefineCfa || operation == kDefineCfaOffset) {
      row_.cfaOffset = static_cast<int64_t>(program.unsignedLeb());
    } else if (operation == kDefineCfaSigned || operation == kDefineCfaOffsetSigned) {
      row_.cfaOffset = scaled(program.signedLeb());
    } else {
      return hasRegister;
    }
    return true;
  }

  bool stepRegister(uint8_t operation, DwarfCursor& program) {
    const uint64_t number = program.unsignedLeb();
    switch (operation) {
      case kOffset:
        return set(number, Location::AtCfa, scaled(program.unsignedLeb()));
      case kOffsetSigned:
        return set(number, Location::AtCfa, scaled(program.signedLeb()));
      case kGnuNegativeOffset:
        return set(number, Location::AtCfa, scaled(-program.unsignedLeb()));
      case kRestore:
        return restore(number);
      case kUndefined:
        return set(number, Location::Undefined);
      case kSameValue:
        return set(number, Location::Same);
      case kRegister:
      case kValueOffset:
      case kValueOffsetSigned:
        program.unsignedLeb();
        return set(number, Location::Elsewhere);
      case kExpression:
      case kValueExpression: {
        DwarfCursor expression = program.take(program.unsignedLeb());
        const bool fromBp = operation == kExpression && expression.read<uint8_t>() == kOpBasePointerPlus;
        const int64_t offset = expression.signedLeb();
        return set(number, fromBp && expression.done() ? Location::AtBp : Location::Elsewhere, offset);
      }
      default:
        return false;
    }
  }

  int64_t scaled(uint64_t offset) const { return static_cast<int64_t>(offset * description_.dataAlignment); }

  bool advance(uint64_t delta) {
    location_ += delta * description_.codeAlignment;
    return true;
  }

  bool set(uint64_t number, Location::How how, int64_t offset = 0) {
    if (number == kDwarfBp) row_.bp = {how, static_cast<int32_t>(offset)};
    if (number == description_.returnColumn) row_.pc = {how, static_cast<int32_t>(offset)};
    return true;
  }

  bool restore(uint64_t number) {
    const Location initial = number == kDwarfBp ? initial_.bp : initial_.pc;
    return set(number, initial.how, initial.offset);
  }

  const FrameDescription& description_;
  uintptr_t location_;
  uintptr_t target_;
  Row row_{};
  Row initial_{};
  Row remembered_[kMaxRemembered]{};
  size_t rememberedCount_ = 0;
};

SavedBp savedBp(Location::How how) {
  if (how == Location::Same) return SavedBp::Unchanged;
  return how == Location::AtCfa ? SavedBp::AtCfa : how == Location::AtBp ? SavedBp::AtBp : SavedBp::Lost;
}

}  // namespace

UnwindRule findUnwindRule(const LoadedFile& file, uintptr_t address) {
  UnwindRule rule{};
  FrameDescription description{};
  if (!findFrameDescription(file, address, description)) return rule;
  Interpreter interpreter(description, address);
  const Row& row = interpreter.row();
  if (description.isSignalFrame) {
    rule.kind = Kind::Signal;
  } else if (!interpreter.run()) {
    rule.kind = Kind::Unknown;
  } else if (row.pc.how == Location::Undefined) {
    rule.kind = Kind::Outermost;
  } else if (row.pc.how == Location::AtCfa) {
    rule = {row.cfaKind, savedBp(row.bp.how), row.cfaOffset, row.bp.offset, row.pc.offset};
  }
  return rule;
}

}  // namespace tidemark
