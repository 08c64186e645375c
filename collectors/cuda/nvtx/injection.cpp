// Each module that uses NVTX comes here through NVTX_INJECTION64_PATH, and has a table of functions filled.
// That needs neither CUDA nor CUPTI, so ranges that begin before the first CUDA call are kept. NVTX's binary
// interface is fixed, and its headers are not always installed, so the little that is needed is declared here.
#include "cuda/calls/streams.h"
#include "cuda/nvtx/ranges.h"
#include "cuda/start.h"

namespace tidemark::cuda {
namespace {

struct Attributes {
  enum MessageType : int32_t { kNone, kAscii, kWide, kRegistered };
  uint8_t ignored[32];  // Version, size, category, colour and payload.
  MessageType messageType;
  const void* message;
};

enum Module : int { kCore = 1, kDriverNames = 2, kRuntimeNames = 4, kDomains = 5 };
constexpr uint32_t kCallbacksTable = 1;

struct Callbacks {
  size_t bytes;
  int (*functionsOf)(Module module, void**** slots, unsigned* count);
};

// Any of NVTX's ways to give a name, as UTF-8.
class Name : Scoped {
 public:
  explicit Name(const char* text) : text_(text != nullptr ? text : "") {}
  explicit Name(const wchar_t* text) { encode(text); }
  explicit Name(const Attributes* event) {
    if (event == nullptr || event->message == nullptr || event->messageType == Attributes::kNone) return;
    if (event->messageType == Attributes::kWide) {
      encode(static_cast<const wchar_t*>(event->message));
    } else {
      text_ = static_cast<const char*>(event->message);
    }
  }
  const char* text() const { return text_; }

 private:
  void encode(const wchar_t* text) {
    size_t length = 0;
    for (; text != nullptr && *text != 0 && length + 4 < sizeof encoded_; text++) {
      const uint32_t code = *text;  // NOLINT(bugprone-signed-char-misuse): wchar_t is 32 bits wide
      const unsigned tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
      encoded_[length++] = static_cast<char>(tail == 0 ? code : 0xff80 >> tail | code >> 6 * tail);
      for (unsigned i = tail; i-- > 0;) encoded_[length++] = static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
    }
    encoded_[length] = 0;
    text_ = encoded_;
  }

  const char* text_ = "";
  char encoded_[512];
};

// The handle of a domain or a registered string is its text, kept once and for good. Unlike a ref it survives a fork.
Map<uint64_t, const char*> handles;

template <class Text>
const char* handleFor(Text given) {
  const Entry entry;
  if (!entry) return nullptr;
  const Name name(given);
  const uint64_t hash = hashBytes(name.text(), strlen(name.text()));
  const LockedLog eventLog = entry.write();
  if (handles.find(hash) == nullptr) handles.set(hash, strdup(name.text()));
  return handles.get(hash);  // NOLINT(clang-analyzer-unix.Malloc): the map keeps it
}

template <class Text>
const char* registerString(const char*, Text text) {
  return handleFor(text);
}

// GCC 8 can neither deduce these return types nor mangle them as expressions.
template <auto kFunction>
struct ResultOf {
  using Type = decltype(kFunction(nullptr, nullptr));
};

template <auto kFunction, class Text>
typename ResultOf<kFunction>::Type inDomain(const char* domain, Text name) {
  return kFunction(domain, Name(name).text());
}

template <auto kFunction, class Text>
typename ResultOf<kFunction>::Type inDefaultDomain(Text name) {
  return inDomain<kFunction>(nullptr, name);
}

int popInDefaultDomain() { return popRange(nullptr); }
void endInDomain(const char*, uint64_t id) { endRange(id); }

template <class Text>
void nameStream(CUstream stream, Text name) {
  const Entry entry;
  if (!entry || !cudaIsTraced()) return;
  const uint32_t id = streamId(nullptr, stream);
  const LockedLog eventLog = entry.write();
  if (CudaStreamRecord* record = streamRecord(*eventLog, id)) record->name = eventLog->text(Name(name).text());
}

// Fills consecutive slots. Those left alone do nothing.
template <class... Functions>
void fill(const Callbacks& callbacks, Module module, unsigned first, Functions... functions) {
  void*** slots = nullptr;
  unsigned count = 0;
  if (callbacks.functionsOf(module, &slots, &count) == 0 || count < first + sizeof...(functions) - 1) return;
  ((*slots[first++] = reinterpret_cast<void*>(functions)), ...);
}

template <auto kFunction>
void fillThreeForms(const Callbacks& callbacks, unsigned first) {
  fill(callbacks, kCore, first, &inDefaultDomain<kFunction, const Attributes*>,
       &inDefaultDomain<kFunction, const char*>, &inDefaultDomain<kFunction, const wchar_t*>);
}

}  // namespace

extern "C" TM_EXPORT int tidemarkStartNvtx(const void* (*exportTable)(uint32_t)) {
  const auto* callbacks = static_cast<const Callbacks*>(exportTable(kCallbacksTable));
  if (callbacks == nullptr || api::capture() == nullptr) return 0;
  fillThreeForms<mark>(*callbacks, 1);
  fillThreeForms<startRange>(*callbacks, 4);
  fill(*callbacks, kCore, 7, &endRange);
  fillThreeForms<pushRange>(*callbacks, 8);
  fill(*callbacks, kCore, 11, &popInDefaultDomain);
  fill(*callbacks, kDomains, 1, &inDomain<mark, const Attributes*>, &inDomain<startRange, const Attributes*>,
       &endInDomain, &inDomain<pushRange, const Attributes*>, &popRange);
  fill(*callbacks, kDomains, 10, &registerString<const char*>, &registerString<const wchar_t*>, &handleFor<const char*>,
       &handleFor<const wchar_t*>);
  fill(*callbacks, kDriverNames, 5, &nameStream<const char*>, &nameStream<const wchar_t*>);
  fill(*callbacks, kRuntimeNames, 3, &nameStream<const char*>, &nameStream<const wchar_t*>);
  return 1;
}

}  // namespace tidemark::cuda
