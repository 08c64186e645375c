#include "core/stacks/python_stack.h"

#include "core/loader/installed.h"
#include "core/stacks/python_fields.h"
#include "core/stacks/stack_table.h"
#include "core/text_buffer.h"

namespace tidemark {
namespace {

constexpr size_t kMaxDepth = size_t{1} << 20;
constexpr ptrdiff_t kChecksPerFrame = 7;

TM_INLINE bool isImportlib(const PythonLayout& layout, const char* file) {
  constexpr char kPrefix[] = "<frozen importli";
  return file != nullptr && lengthOfString(layout, file) >= static_cast<int64_t>(sizeof kPrefix) &&
         __builtin_memcmp(file + layout.asciiText, kPrefix, sizeof kPrefix - 1) == 0;
}

bool isModuleBody(const PythonLayout& layout, const char* name) {
  constexpr char kName[] = "<module>";
  return lengthOfString(layout, name) == sizeof kName - 1 && memcmp(name + layout.asciiText, kName, sizeof kName) == 0;
}

bool isAbsolutePath(const PythonLayout& layout, const char* file) {
  return file[(stateOfString(layout, file) & 0x40) != 0 ? layout.asciiText : layout.wideText] == '/';
}

constexpr int hashOffset(const PythonLayout& layout) { return kStringHash + layout.headerGrowth; }

// Of the bytecode that the frame runs.
TM_INLINE const char* firstInstruction(const PythonLayout& layout, const char* frame, const char* code) {
  const ptrdiff_t copy = TM_UNLIKELY(layout.frameCopyIndex >= 0) ? field<int32_t>(frame, layout.frameCopyIndex) : 0;
  if (copy <= 0) return code + layout.codeInstructions;
  const char* copies = pointer(code, layout.codeCopies);  // Their number, and then each.
  return copy < field<ptrdiff_t>(copies, 0) ? pointer(copies, 8 + 8 * copy) : code + layout.codeInstructions;
}

// Code that `exec` makes takes the addresses of code that was freed, and so do its parts. So values count too.
TM_INLINE uint64_t identityOf(const PythonLayout& layout, const char* code, const char* file) {
  const uint64_t name = field<uint64_t>(pointer(code, plainNameOffset(layout)), hashOffset(layout));
  return hashPair(reinterpret_cast<uintptr_t>(file), field<uintptr_t>(code, layout.codeLineTable)) +
         hashPair(name + field<int>(code, layout.codeFirstLine), field<uint64_t>(file, hashOffset(layout)));
}

TM_INLINE uint64_t keyOf(const PythonLayout& layout, const char* code, int offset) {
  return hashPair(reinterpret_cast<uintptr_t>(code), static_cast<uint32_t>(offset)) +
         identityOf(layout, code, pointer(code, layout.codeFile));
}

Ref internString(const PythonLayout& layout, const char* string) {
  static char text[4096];
  return internText(copyString(layout, string, text, sizeof text));
}

// Or generated, as a dataclass's methods are.
bool isInstalledCode(const PythonLayout& layout, const char* code) {
  static char text[4096];
  const char* file = copyString(layout, pointer(code, layout.codeFile), text, sizeof text);
  return startsWith(file, "<frozen ") || strcmp(file, "<string>") == 0 || isInstalled(file);
}

// IPython names a cell <ipython-input-N-HASH>, and Jupyter's kernel TMPDIR/ipykernel_PID/HASH.py.
void noteIfCell(Ref file) {
  const auto has = [&](const char* part) {
    return memmem(process.capture.blobData(file), process.capture.at<BlobRecord>(file).length, part, strlen(part));
  };
  const auto* kernels = static_cast<const char*>(has("/ipykernel_"));
  const bool isCell =
      has("<ipython-input-") != nullptr || (kernels != nullptr && kernels[11] >= '0' && kernels[11] <= '9');
  const uint32_t count = stackTable.unreadCellCount;
  if (!isCell || count == sizeof stackTable.unreadCells / sizeof(Ref)) return;
  if (count > 0 && stackTable.unreadCells[count - 1] == file) return;
  stackTable.unreadCells[count] = file;
  store(stackTable.unreadCellCount, count + 1);
}

}  // namespace

TM_INLINE bool PythonStack::isUnchanged(const PythonLayout& layout, const Call& call) {
  return field<uintptr_t>(call.frame, layout.frameInstruction) == call.instruction && runsSameCode(layout, call);
}

TM_INLINE bool PythonStack::runsSameCode(const PythonLayout& layout, const Call& call) {
  if (pointer(call.frame, layout.frameCode) != call.code) return false;
  if (TM_LIKELY(call.identity.holds())) return true;
  const char* code = untagged(call.code);
  return call.isShown && layout.codeSerial < 0 && isLive(layout, code, python.codeType) &&
         keyOf(layout, code, call.offset) == call.key;
}

// Returns the innermost level from this one outward whose call has changed or has another caller, or 0. The call at
// `level` must be on the stack. A module's body runs only once, so while it does, the frames beyond it need no check.
TM_INLINE size_t PythonStack::changedLevel(const PythonLayout& layout, size_t level) {
  const Call* const calls = calls_.data();
  const Call* const last = calls + greater(calls[level].moduleLevel, 1U);
  for (const Call* call = calls + level; call >= last; call--) {
    // Reading through our own copy of the address lets the processor check several frames at once.
    const char* caller = pointer(__atomic_load_n(&call->frame, __ATOMIC_RELAXED), layout.frameCaller);
    if (TM_UNLIKELY(caller != call[-1].frame || !isUnchanged(layout, *call))) return call - calls;
  }
  return 0;
}

// Native code allocates many times under one Python stack.
uint64_t PythonStack::walkUnlessSame() {
  const PythonLayout& layout = *layout_;
  const char* const frame = innermostFrame(layout, thread_);
  if (TM_UNLIKELY(depth_ == 0)) return frame != nullptr ? walkChanges(layout, frame, 0) : 0;
  const Call& top = calls_[depth_];
  if (frame != top.frame) return walkChanges(layout, frame, depth_ + 1);
  const size_t changed = isPinned_ ? 0 : changedLevel(layout, depth_);
  return changed == 0 ? top.hash : walkChanges(layout, frame, changed);
}

// It follows the frames only as far as the unchanged calls of the last walk, which lie below the level `changed`.
TM_NOINLINE uint64_t PythonStack::walkChanges(const PythonLayout& layout, const char* frame, size_t changed) {
  unpin();
  const size_t moduleLevel = depth_ != 0 ? calls_[depth_].moduleLevel : 0;
  size_t kept = 0;
  size_t count = 0;
  for (; frame != nullptr && kept == 0 && count < kMaxDepth; frame = pointer(frame, layout.frameCaller)) {
    if (const size_t level = levelHint(frame);
        level < changed && calls_[level].frame == frame && (changed = changedLevel(layout, level)) == 0) {
      kept = level;
      break;
    }
    if (!frames_.reserve(count + 1)) return forget(), 0;
    frames_[count++] = frame;
    if (moduleLevel != 0 && frame == calls_[moduleLevel].frame && runsSameCode(layout, calls_[moduleLevel]))
      kept = moduleLevel - 1;
  }
  if (TM_UNLIKELY(frame != nullptr && kept == 0)) notice("stack-too-deep", "");
  const size_t depth = kept + count;
  if (!calls_.reserve(depth + 1)) return forget(), 0;

  size_t level = kept + 1;
  for (const size_t common = lesser(depth, depth_); level <= common; level++) {
    if (calls_[level].frame != frames_[depth - level] || !isUnchanged(layout, calls_[level])) break;
  }
  for (; level <= depth; level++) read(layout, frames_[depth - level], level);
  depth_ = depth;
  return calls_[depth].hash;
}

TM_INLINE void PythonStack::read(const PythonLayout& layout, const char* frame, size_t level) {
  const Call& outer = calls_[level - 1];
  Call& call = calls_[level];
  call.frame = frame;
  levelHint(frame) = level;
  call.instruction = field<uintptr_t>(frame, layout.frameInstruction);
  call.code = pointer(frame, layout.frameCode);
  call.identity = Check::failing();
  call.hash = outer.hash;
  call.shortHash = outer.shortHash;
  call.moduleLevel = outer.moduleLevel;
  call.markedLevel = outer.markedLevel;
  call.inImportlib = outer.inImportlib;
  call.nodes[0] = call.nodes[1] = 0;
  call.isShown = false;
  call.entry = !outer.isShown && outer.entry;
  call.isImporting = outer.isImporting;
  if (marksNativeCall(layout, frame)) {
    call.entry = true;
    call.identity = Check::holding();
    return;
  }
  const char* code = untagged(call.code);
  if (!isLive(layout, code, python.codeType)) return;
  const char* file = pointer(code, layout.codeFile);
  call.inImportlib = isImportlib(layout, file);
  // A module's functions are seldom freed, and are spared the comparison that generated code needs.
  if (layout.codeSerial >= 0) {
    call.identity = Check::of(reinterpret_cast<uintptr_t>(code) + (layout.codeSerial & -8));
  } else if (call.inImportlib || isAbsolutePath(layout, file)) {
    call.identity = Check::of(reinterpret_cast<uintptr_t>(code) + layout.codeLineTable);
  }
  if (layout.minorVersion >= 13 && file == pointer(code, layout.codeName)) return;  // The trampoline of __init__.
  if (pointer(code, layout.codeName) == markedName_) call.markedLevel = level;
  call.isShown = true;
  call.isImporting |= call.inImportlib;
  call.offset = layout.codeInstructions < 0
                    ? field<int>(frame, layout.frameInstruction) * layout.instructionUnit
                    : static_cast<int>(pointer(frame, layout.frameInstruction) - firstInstruction(layout, frame, code));
  call.entry |= layout.frameIsEntry >= 0 ? field<uint8_t>(frame, layout.frameIsEntry) != 0 : layout.frameOwner < 0;
  call.key = keyOf(layout, code, call.offset);
  call.hash = mixHash(outer.hash, call.key + call.entry) | 1;
  if (call.inImportlib) return;
  call.shortHash = mixHash(outer.shortHash, call.key + call.entry) | 2;
  if (outer.inImportlib && isModuleBody(layout, pointer(code, layout.codeName))) call.moduleLevel = level;
}

Check* PythonStack::copyChecks(Check* end, const Check* limit) const {
  const auto read = [&](const void* object, int offset) {
    *end = Check::of(reinterpret_cast<uintptr_t>(object) + offset);
    return reinterpret_cast<const char*>(end++->value);
  };
  if (layout_ == nullptr) return end;
  if (limit - end < kChecksPerFrame) return nullptr;
  const char* frame = read(&thread_, 0);
  if (frame != nullptr) frame = read(frame, layout_->threadFrame);
  if (frame != nullptr && layout_->cFrameFrame >= 0) frame = read(frame, layout_->cFrameFrame);
  for (; frame != nullptr; frame = read(frame, layout_->frameCaller)) {
    if (limit - end < kChecksPerFrame) return nullptr;
    if (marksNativeCall(*layout_, frame)) continue;
    read(frame, layout_->frameInstruction);
    const char* code = untagged(read(frame, layout_->frameCode));
    if (!isLive(*layout_, code, python.codeType)) return nullptr;
    if (layout_->codeSerial >= 0) {
      read(code, layout_->codeSerial & -8);
      continue;
    }
    // A module's functions are seldom freed, and are spared the checks that generated code needs.
    if (isAbsolutePath(*layout_, read(code, layout_->codeFile))) {
      read(code, layout_->codeLineTable);
      continue;
    }
    read(code, layout_->codeFirstLine);
    read(read(code, plainNameOffset(*layout_)), hashOffset(*layout_));
  }
  return end;
}

Ref PythonStack::frameOf(const Call& call) {
  return stackTable.frames.obtain(call.key + call.entry, [&]() -> Ref {
    const char* code = untagged(call.code);
    PythonFrameRecord record{};
    record.function = internString(*layout_, pointer(code, layout_->codeName));
    record.file = internString(*layout_, pointer(code, layout_->codeFile));
    record.line = python.lineAt(code, call.offset);
    record.entry = call.entry;
    if (record.function == 0 || record.file == 0) return 0;
    noteIfCell(record.file);
    const uint64_t content =
        mixHash(mixHash(3, uint64_t{record.function} << 32 | record.file), record.line * 2L + record.entry);
    return stackTable.frames.obtain(content, [&] { return process.capture.append(record); });
  });
}

// Decorators and the like, which an installed module calls as it is imported. They make most of PyTorch's stacks.
bool PythonStack::servesInstalledModule(size_t level) {
  const size_t module = calls_[level].moduleLevel;
  return module != 0 && module != level && isInstalledCode(*layout_, untagged(calls_[module].code)) &&
         isInstalledCode(*layout_, untagged(calls_[level].code));
}

bool PythonStack::endsInInstalledCode() {
  size_t level = depth_;
  while (level > 0 && (!calls_[level].isShown || calls_[level].inImportlib)) level--;
  return level == 0 || (calls_[level].moduleLevel != 0 && isInstalledCode(*layout_, untagged(calls_[level].code)));
}

Ref PythonStack::makeNode(bool withImportlib) {
  size_t level = depth_;
  while (level > 0 && calls_[level].nodes[withImportlib] == 0) level--;
  Ref node = calls_[level].nodes[withImportlib];
  while (++level <= depth_) {
    Call& call = calls_[level];
    if (call.isShown && (withImportlib || !(call.inImportlib || servesInstalledModule(level)))) {
      const Ref frame = frameOf(call);
      if (frame == 0 || (node = internNode(node, frame)) == 0) return 0;
    }
    call.nodes[withImportlib] = node;
  }
  return node;
}

Ref PythonStack::node(uint64_t hash) {
  return stackTable.nodes.obtain(hash, [&] { return makeNode(true); });
}

Ref PythonStack::nodeWithoutImportlib() {
  if (const Ref node = makeNode(false)) return node;
  // The interpreter's own imports, at its start, have no other frame.
  size_t level = depth_;
  while (level > 0 && !calls_[level].isShown) level--;
  const Ref frame = level > 0 ? frameOf(calls_[level]) : 0;
  return frame != 0 ? internNode(0, frame) : 0;
}

}  // namespace tidemark
