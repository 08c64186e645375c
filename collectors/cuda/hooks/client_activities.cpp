#include "cuda/hooks/client_activities.h"

#include <utility>

#include "core/api.h"
#include "core/loader/redirect.h"
#include "core/text_buffer.h"
#include "cuda/activity/activity.h"

namespace tidemark::cuda {
namespace {

// Since CUDA 13.2 most of these have a twin, NAME_v2, which takes a subscriber and then the same arguments. CUPTI
// refuses the twins in a process that has used the originals, as the collector has. The original then stands in.
enum class Role { Reads, Tunes, SetsUp, Enables, TakesBuffers };
struct Function {
  const char* name;
  const char* twin;
  Role role;
};

#define TM_FUNCTION(name, role) \
  { "cupti" #name, "cupti" #name "_v2", Role::role }
constexpr Function kFunctions[] = {
    TM_FUNCTION(ActivityRegisterCallbacks, TakesBuffers),
    TM_FUNCTION(ActivityEnable, Enables),
    TM_FUNCTION(ActivityEnableAndDump, Enables),
    TM_FUNCTION(ActivityEnableContext, SetsUp),
    TM_FUNCTION(ActivityDisable, SetsUp),
    TM_FUNCTION(ActivityRegisterTimestampCallback, SetsUp),
    TM_FUNCTION(ActivitySetAttribute, Tunes),
    TM_FUNCTION(ActivityEnableDriverApi, Tunes),
    TM_FUNCTION(ActivityEnableRuntimeApi, Tunes),
    TM_FUNCTION(ActivityGetAttribute, Reads),
    TM_FUNCTION(ActivityGetNextRecord, Reads),
    TM_FUNCTION(ActivityGetNumDroppedRecords, Reads),
    TM_FUNCTION(ActivityPushExternalCorrelationId, Reads),
    TM_FUNCTION(ActivityPopExternalCorrelationId, Reads),
    TM_FUNCTION(GetTimestamp, Reads),
};
#undef TM_FUNCTION
constexpr size_t kCount = sizeof kFunctions / sizeof *kFunctions;

using Word = uintptr_t;
using Call = CUptiResult (*)(Word, Word, Word, Word);
Call originals[kCount];
Call twins[kCount];

// CUDA 13.2's CUpti_ActivityConfig, CUpti_BufferCallbackRequestInfo and CUpti_BufferCallbackCompleteInfo.
struct ActivityConfig {
  size_t structSize;
  size_t selectionSize;
  size_t fieldCount;
};
struct RequestInfo {
  size_t structSize = sizeof(RequestInfo);
};
struct CompleteInfo {
  size_t structSize = sizeof(CompleteInfo);
  uint64_t threadId = 0;
  void* layouts = nullptr;
  size_t layoutCount = 0;
};

void (*clientRequest)(uint8_t** buffer, size_t* bytes, size_t* mostRecords, RequestInfo* info);
void (*clientComplete)(uint8_t* buffer, size_t bytes, size_t validBytes, CompleteInfo* info);

void CUPTIAPI requestFromClient(uint8_t** buffer, size_t* bytes, size_t* mostRecords) {
  RequestInfo info;
  load(clientRequest)(buffer, bytes, mostRecords, &info);
}

void CUPTIAPI completeForClient(CUcontext, uint32_t, uint8_t* buffer, size_t bytes, size_t validBytes) {
  CompleteInfo info;
  load(clientComplete)(buffer, bytes, validBytes, &info);
}

// Before the client's call, or giving the records up would disable what it has enabled.
void yieldFor(const Function& function) {
  if (function.role == Role::Reads) return;
  if (const Entry entry{}) yieldActivities(entry);
}

bool standIn(size_t index, Word a, Word b, Word c, CUptiResult& result) {
  const Role role = kFunctions[index].role;
  // Records with fields of the client's choice exist only through the twins.
  const auto* config = reinterpret_cast<const ActivityConfig*>(role == Role::Enables ? b : 0);
  if (config != nullptr && config->structSize >= sizeof *config && config->fieldCount != 0) return false;
  if (role != Role::TakesBuffers) {
    result = originals[index](a, b, c, 0);
  } else if (a != 0 && b != 0) {
    store(clientRequest, reinterpret_cast<decltype(clientRequest)>(a));
    store(clientComplete, reinterpret_cast<decltype(clientComplete)>(b));
    result = cupti.ActivityRegisterCallbacks(requestFromClient, completeForClient);
  }
  return true;
}

CUptiResult callTwin(size_t index, Word subscriber, Word a, Word b, Word c) {
  yieldFor(kFunctions[index]);
  CUptiResult result = twins[index](subscriber, a, b, c);
  const bool isMixed = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  if (!isMixed && result != CUPTI_ERROR_NOT_COMPATIBLE) return result;
  if (standIn(index, a, b, c, result) &&
      (!isMixed || result == CUPTI_SUCCESS || kFunctions[index].role == Role::Reads)) {
    return result;
  }
  char text[256];
  TextBuffer message(text);
  message.add("CUPTI refused the program's own call of ").add(kFunctions[index].twin);
  api::notice("cuda-profiler-refused", message.add("; if its profiler fails, record with --trace heap").text());
  return result;
}

template <size_t Index>
CUptiResult originalHook(Word a, Word b, Word c, Word d) {
  yieldFor(kFunctions[Index]);
  return originals[Index](a, b, c, d);
}

template <size_t Index>
CUptiResult twinHook(Word subscriber, Word a, Word b, Word c) {
  return callTwin(Index, subscriber, a, b, c);
}

template <size_t... Index>
void redirectIn(const LoadedFile& library, std::index_sequence<Index...> /*indexes*/) {
  constexpr Call kOriginalHooks[] = {originalHook<Index>...};
  constexpr Call kTwinHooks[] = {twinHook<Index>...};
  Redirection found[2 * kCount];
  size_t count = 0;
  for (size_t i = 0; i < kCount; i++) {
    void* original = library.find(kFunctions[i].name);
    if (original == nullptr) continue;
    void* twin = library.find(kFunctions[i].twin);
    originals[i] = reinterpret_cast<Call>(original);
    twins[i] = reinterpret_cast<Call>(twin);
    if (twin != nullptr) found[count++] = {kFunctions[i].twin, twin, reinterpret_cast<void*>(kTwinHooks[i])};
    // A setting leaves our records as they are, except that a twin's may change their layout.
    if (kFunctions[i].role == Role::Reads || kFunctions[i].role == Role::Tunes) continue;
    found[count++] = {kFunctions[i].name, original, reinterpret_cast<void*>(kOriginalHooks[i])};
  }
  redirectLookups(library, found, count);
  if (programHasCupti()) redirectBindings(library, found, count);
}

}  // namespace

void redirectActivityFunctions(const LoadedFile& library) { redirectIn(library, std::make_index_sequence<kCount>()); }

}  // namespace tidemark::cuda
