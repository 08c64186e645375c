#include "cuda/hooks/client.h"

#include "core/loader/redirect.h"
#include "core/text_buffer.h"
#include "cuda/hooks/client_activities.h"
#include "cuda/hooks/loader.h"

namespace tidemark::cuda {
namespace {

constexpr unsigned kDomains = 8;
constexpr CUpti_CallbackId kIds = 2048;

CUpti_SubscriberHandle host;
CUpti_CallbackFunc client;
void* clientData;
bool asked[kDomains][kIds];

CUptiResult subscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback, void* data) {
  if (subscriber == nullptr) return CUPTI_ERROR_INVALID_PARAMETER;
  if (load(client) != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  clientData = data;
  store(client, callback);
  *subscriber = host;
  return CUPTI_SUCCESS;
}

CUptiResult unsubscribe() {
  store(client, nullptr);
  memset(asked, 0, sizeof asked);
  return CUPTI_SUCCESS;
}

// Nothing is ever disabled in CUPTI itself, where the collector may need it.
CUptiResult enableCallback(uint32_t enable, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (domain >= kDomains || id >= kIds) return CUPTI_ERROR_INVALID_PARAMETER;
  asked[domain][id] = enable != 0;
  return enable != 0 ? cupti.EnableCallback(1, host, domain, id) : CUPTI_SUCCESS;
}

CUptiResult enableDomain(uint32_t enable, CUpti_SubscriberHandle, CUpti_CallbackDomain domain) {
  if (domain >= kDomains) return CUPTI_ERROR_INVALID_PARAMETER;
  memset(asked[domain], enable != 0, kIds);
  return enable != 0 ? cupti.EnableDomain(1, host, domain) : CUPTI_SUCCESS;
}

CUptiResult enableAllDomains(uint32_t enable) {
  for (unsigned domain = 1; domain < kDomains; domain++) {
    enableDomain(enable, host, static_cast<CUpti_CallbackDomain>(domain));
  }
  return CUPTI_SUCCESS;
}

CUptiResult callbackState(uint32_t* enabled, CUpti_SubscriberHandle, CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  if (enabled == nullptr || domain >= kDomains || id >= kIds) return CUPTI_ERROR_INVALID_PARAMETER;
  *enabled = asked[domain][id];
  return CUPTI_SUCCESS;
}

// Detaching CUPTI would end the recording of allocations.
CUptiResult finalize() { return unsubscribe(); }

// A replacement leaves out the trailing parameters that it has no use for.
template <class Function>
Redirection replace(const LoadedFile& library, const char* name, Function* function) {
  return {name, library.find(name), reinterpret_cast<void*>(function)};
}

void redirectCupti() {
  const LoadedFile library(cuptiModule());
  if (!library) return;
  const Redirection all[] = {
      replace(library, "cuptiSubscribe", subscribe),
      replace(library, "cuptiSubscribe_v2", subscribe),
      replace(library, "cuptiUnsubscribe", unsubscribe),
      replace(library, "cuptiEnableCallback", enableCallback),
      replace(library, "cuptiEnableDomain", enableDomain),
      replace(library, "cuptiEnableAllDomains", enableAllDomains),
      replace(library, "cuptiGetCallbackState", callbackState),
      replace(library, "cuptiFinalize", finalize),
  };
  redirectActivityFunctions(library);
  redirectLookups(library, all, sizeof all / sizeof *all);
  if (programHasCupti()) redirectBindings(library, all, sizeof all / sizeof *all);
}

}  // namespace

void acceptClients(CUpti_SubscriberHandle subscriber) {
  host = subscriber;
  whileModulesAreWhole(redirectCupti);
}

bool executableTakesActivities() {
  const LoadedFile executable(firstLinkMap());
  bool takes = false;
  if (!programHasCupti() || !executable) return false;
  forEachImport(executable,
                [&](const char* name, void**) { takes |= startsWith(name, "cuptiActivityRegisterCallbacks"); });
  return takes;
}

bool clientWants(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  return domain < kDomains && id < kIds && asked[domain][id];
}

void notifyClient(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  const CUpti_CallbackFunc callback = load(client);
  if (callback != nullptr && clientWants(domain, id)) callback(clientData, domain, id, data);
}

}  // namespace tidemark::cuda
