#include "numa/threads/binding.h"

#include <pthread.h>
#include <stdarg.h>

#include "core/loader/loaded_file.h"
#include "numa/sampling/fault_watch.h"

namespace tidemark::numa {
namespace {

constexpr uint32_t kMostLogged = 100'000;
constexpr int kOfAddress = 2;  // MPOL_F_ADDR

// With address 0, the thread's own. A kernel that refuses the question has no policies.
Policy readPolicy(uintptr_t address, NumberSet* nodes) {
  constexpr int kModeBits = 0xff;
  int mode = 0;
  kernel::call(SYS_get_mempolicy, &mode, nodes, nodes != nullptr ? kMaxCpus : 0, address,
               address != 0 ? kOfAddress : 0);
  return static_cast<Policy>(mode & kModeBits);
}

void log(BindingChange change, Policy policy, const NumberSet& policyNodes, const NumberSet& cpus, uint64_t bytes = 0) {
  if (change != BindingChange::Start && atomicAdd(recording.loggedBindings, 1) > kMostLogged) {
    return api::notice("numa-bindings-unlogged", "");
  }
  Capture& capture = *recording.capture;
  capture.append(NumaBindingRecord{{},
                                   self.index,
                                   change,
                                   policy,
                                   nodeOfAll(cpus),
                                   cpus.record(capture),
                                   policyNodes.record(capture),
                                   api::now(),
                                   bytes});
}

NumberSet allowedCpus() {
  NumberSet cpus{};
  kernel::call(SYS_sched_getaffinity, 0, sizeof cpus, &cpus);
  return cpus;
}

// The thread that was changed may be another, which finds out at its next sample or fault.
void noteChange() {
  if (!isWatched()) return;
  const KeepErrno keep;
  atomicAdd(image.bindingChanges, 1);
  record(api::Entry::IfRecording, [] {
    recordFaults(self.faults.log.end(), nullptr);
    checkBinding();
  });
}

void noteMigration() {
  atomicAdd(image.migrations, 1);
  forgetAccesses();
}

void noteRangePolicy(AddressRange range) {
  if (!isWatched()) return;
  const KeepErrno keep;
  store(image.hasRangePolicies, true);
  noteMigration();
  record(api::Entry::Call, [&] {
    NumberSet nodes{};
    const Policy policy = readPolicy(range.start, &nodes);
    log(BindingChange::Mbind, policy, nodes, allowedCpus(), range.bytes);
  });
}

// Looking for libc's `syscall` would take a system call.
TM_NOINLINE void noteSystemCall(long number, const long* arguments) {
  if (number == SYS_sched_setaffinity || number == SYS_set_mempolicy) noteChange();
  if (number == SYS_mbind)
    noteRangePolicy({static_cast<uintptr_t>(arguments[0]), static_cast<uintptr_t>(arguments[1])});
  if (number == SYS_migrate_pages || (number == SYS_move_pages && arguments[3] != 0)) noteMigration();
}

}  // namespace

void checkBinding() {
  Binding& binding = self.binding;
  binding.seenChanges = load(image.bindingChanges);
  const NumberSet cpus = allowedCpus();
  NumberSet nodes{};
  const Policy policy = readPolicy(0, &nodes);
  const Binding old = binding;
  binding.cpusHash = cpus.hash();
  binding.policyHash = mixHash(nodes.hash(), static_cast<uint64_t>(policy));
  if (binding.cpusHash == old.cpusHash && binding.policyHash == old.policyHash) return;
  binding.policy = policy;
  binding.pinned = nodeOfAll(cpus) >= 0;
  if (self.index == 1) {
    image.firstNode = currentNode();
    image.isFirstPinned = binding.pinned;
  }
  forgetAccesses();
  const BindingChange change = old.cpusHash == 0                  ? BindingChange::Start
                               : binding.cpusHash != old.cpusHash ? BindingChange::Affinity
                                                                  : BindingChange::Policy;
  log(change, policy, nodes, cpus);
}

Policy policyAt(uintptr_t address) {
  const Policy ofRange = load(image.hasRangePolicies) ? readPolicy(address, nullptr) : Policy::Default;
  return ofRange != Policy::Default ? ofRange : self.binding.policy;
}

}  // namespace tidemark::numa

using namespace tidemark;  // NOLINT: the hooks must be global

TM_HOOK int sched_setaffinity(pid_t pid, size_t bytes, const cpu_set_t* cpus) noexcept {
  const int result = TM_NEXT(sched_setaffinity)(pid, bytes, cpus);
  if (result == 0) numa::noteChange();
  return result;
}

TM_HOOK int pthread_setaffinity_np(pthread_t thread, size_t bytes, const cpu_set_t* cpus) noexcept {
  const int error = TM_NEXT(pthread_setaffinity_np)(thread, bytes, cpus);
  if (error == 0) numa::noteChange();
  return error;
}

// libc has no functions for memory policies, so libnuma, hwloc and OpenMP runtimes all come through here.
TM_HOOK long syscall(long number, ...) noexcept {
  long arguments[6];
  va_list rest;
  va_start(rest, number);
  for (long& argument : arguments) argument = va_arg(rest, long);
  va_end(rest);
  const long result = kernel::enter(number, arguments);
  constexpr long kLargestErrno = 4095;
  if (result < 0 && result >= -kLargestErrno) return errno = static_cast<int>(-result), -1;
  if (number >= SYS_sched_setaffinity) numa::noteSystemCall(number, arguments);
  return result;
}
