#include "supervisor/recorder.h"

#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/statfs.h>

#include "core/census_request.h"
#include "core/secrets.h"
#include "supervisor/clock.h"
#include "supervisor/descendants.h"
#include "supervisor/scan_requests.h"

namespace tidemark {
namespace {

// The pause between samples, and the step to which they are thinned, grow with the run's length.
constexpr uint64_t kShortestPauseNs = 5 * kMillisecondNs;
constexpr uint64_t kLongestPauseNs = 200 * kMillisecondNs;
constexpr uint64_t kPausesPerRun = 20;
constexpr uint64_t kStepsPerRun = 100;
// How fast a program is taken to fill new pages, unless it has been seen to do so faster.
constexpr uint64_t kFillBytesPerNs = 4;

// `ulimit -t` applies to the supervisor too. Pauses lengthen so that it never uses more than half of that.
uint64_t withinCpuLimit(uint64_t pauseNs) {
  rlimit limit{};
  if (getrlimit(RLIMIT_CPU, &limit) != 0 || limit.rlim_cur > UINT32_MAX) return pauseNs;
  const uint64_t allowedNs = limit.rlim_cur * kSecondNs / 2;
  const uint64_t leftNs = allowedNs - lesser(cpuNs(CLOCK_PROCESS_CPUTIME_ID), allowedNs);
  return leftNs < kMillisecondNs ? UINT32_MAX * kSecondNs : pauseNs * (allowedNs / leftNs);
}

int64_t devShmBytes() {
  struct statfs info {};
  if (statfs("/dev/shm", &info) != 0 || info.f_type != TMPFS_MAGIC || info.f_blocks == 0) return kUnknown;
  return static_cast<int64_t>(info.f_blocks - info.f_bfree) * info.f_bsize;
}

Ref storeCommand(Capture& capture, char* const* command) {
  List<char> text;
  for (; *command != nullptr && text.size() < Capture::kMaxBlobBytes; command++) {
    for (const char* letter = *command; *letter != 0; letter++) text.add(*letter);
    text.add(0);
  }
  return storeMasked(capture, text.begin(), text.size());
}

}  // namespace

Capture Recorder::capture_;

Recorder::Recorder(const char* process)
    : cgroup_(process),
      startNs_(kernel::monotonicNs()),
      cgroupCountsKills_(cgroup_.oomKills() != kUnknown),
      earlierOomKills_(oomKills()) {}

int64_t Recorder::oomKills() const {
  return cgroupCountsKills_ ? cgroup_.oomKills() : ProcFile(Path("/proc", "vmstat")).number("oom_kill ");
}

int Recorder::open(const char* profile, const char* profileId, char* const* command, JobPlace place) {
  profile_ = profile;
  if (const int error = capture_.open(profile, profileId, Role::Supervisor, getpid())) return error;
  RunRecord run{};
  run.rank = place.rank;
  run.rankCount = place.rankCount;
  run.command = storeCommand(capture_, command);
  if (earlierOomKills_ != kUnknown) run.oomScope = cgroupCountsKills_ ? OomScope::Cgroup : OomScope::System;
  run.startNs = run.latestNs = startNs_;
  run.memoryBytes = ProcFile(Path("/proc", "meminfo")).bytes("MemTotal:");
  run.cgroupLimitBytes = cgroup_.limitBytes();
  const Ref ref = capture_.append(run);
  if (ref == 0) return capture_.writer().stopErrno;

  struct statfs folder {};
  profileInMemory_ = statfs(profile, &folder) == 0 && folder.f_type == TMPFS_MAGIC;
  run_ = &capture_.at<RunRecord>(ref);
  return 0;
}

void Recorder::watch(pid_t program, pid_t witness) {
  if (run_ != nullptr) run_->pid = program;
  witness_ = witness;
}

void Recorder::watchAttached(pid_t program) {
  listOnly(program);
  watch(program, 0);
  if (run_ != nullptr) run_->isAttached = 1;
}

void Recorder::countPagesOf(WriterRecord& program) {
  if (run_ == nullptr) return;
  sample(kernel::monotonicNs());
  store(program.wantsLastCensus, 1);
  if (load(program.censusDueBytes) != 0) askCensus(program);
  run_->censusNs = census_.end();
}

void Recorder::discard() const { unlink(capture_.path()); }

void Recorder::notice(const char* code, const char* detail) {
  if (run_ == nullptr) return;
  NoticeRecord notice{};
  notice.code = capture_.text(code);
  notice.detail = capture_.text(detail);
  capture_.append(notice);
}

uint64_t Recorder::sampleIfDue() {
  if (run_ == nullptr) return kSecondNs;
  const uint64_t nowNs = kernel::monotonicNs();
  if (nowNs >= nextSampleNs_) {
    sample(nowNs);
  } else if (nowNs >= nextCheckNs_) {
    checkPressure(nowNs);
  }
  return lesser(nextSampleNs_, nextCheckNs_) - nowNs;
}

void Recorder::sample(uint64_t nowNs) {
  const uint64_t elapsedNs = nowNs - startNs_;
  const uint64_t stepNs = elapsedNs / kStepsPerRun;
  const uint64_t cpuBeforeNs = cpuNs();
  const bool isAttached = run_->isAttached != 0;
  tree_.sample({capture_, census_, run_->pid, profile_, profileInMemory_, nowNs, stepNs, isAttached}, witness_);
  SystemSampleRecord totals{};
  totals.monotonicNs = nowNs;
  const ProcFile machine(Path("/proc", "meminfo"));
  totals.availableBytes = machine.bytes("MemAvailable:");
  totals.devShmBytes = devShmBytes();
  totals.cgroupBytes = cgroup_.usedBytes();
  checkPressure(nowNs);
  lastSampleNs_ = nowNs;
  const uint64_t costNs = cpuNs() - cpuBeforeNs;

  tree_.measureSharing(elapsedNs, {machine.bytes("AnonPages:"), machine.bytes("Shmem:")});
  tree_.addTotals(totals);
  if (totals.processCount > 0) system_.add(capture_, totals, stepNs);

  const uint64_t pauseNs = lesser(greater(elapsedNs / kPausesPerRun, kShortestPauseNs), kLongestPauseNs);
  nextSampleNs_ = nowNs + withinCpuLimit(greater(pauseNs, restAfter(costNs, elapsedNs)));
}

void Recorder::updateRun(uint64_t nowNs) {
  run_->latestNs = nowNs;
  const int64_t kills = oomKills() - earlierOomKills_;
  if (kills <= run_->oomKills) return;
  OomKillsRecord record{};
  record.count = kills - run_->oomKills;
  record.afterNs = lastSampleNs_;
  record.monotonicNs = nowNs;
  capture_.append(record);
  run_->oomKills = kills;
}

// We may be killed with the program, and then the last check is all the evidence. So the next comes before the limit
// can be reached.
void Recorder::checkPressure(uint64_t nowNs) {
  const uint64_t cpuBeforeNs = cpuNs();
  const int64_t reading = cgroup_.heldBytes();
  updateRun(nowNs);  // After the reading, so that memory which a kill has freed is never seen without that kill.
  nextCheckNs_ = UINT64_MAX;
  if (reading == kUnknown) return;
  const uint64_t held = reading;
  const uint64_t bytesPerNs = (held - lesser(held, run_->heldBytes[1])) / greater<uint64_t>(nowNs - run_->heldNs[1], 1);
  run_->heldNs[0] = run_->heldNs[1];
  run_->heldBytes[0] = run_->heldBytes[1];
  run_->heldNs[1] = nowNs;
  run_->heldBytes[1] = held;
  const uint64_t room = cgroup_.limitBytes() - lesser(held, cgroup_.limitBytes());
  const uint64_t pauseNs = room / greater(kFillBytesPerNs, 2 * (bytesPerNs + 1));
  const uint64_t leastNs = greater(kShortestPauseNs, 10 * (cpuNs() - cpuBeforeNs));
  nextCheckNs_ = nowNs + withinCpuLimit(greater(lesser(pauseNs, kLongestPauseNs), leastNs));
}

void Recorder::beginScanOf(pid_t pid) {
  const WatchedProcess* process = tree_.find(pid);
  if (process != nullptr && process->writer() != nullptr) beginScan(pid, *process->writer());
}

void Recorder::childEnded(pid_t pid, int status, uint64_t highWaterBytes) {
  if (run_ == nullptr || pid == witness_) return;
  if (WatchedProcess* process = tree_.find(pid)) process->raiseHighWater(capture_, highWaterBytes);
  ChildEndRecord end{};
  end.pid = pid;
  end.status = status;
  end.monotonicNs = kernel::monotonicNs();
  capture_.append(end);
}

void Recorder::close(int programStatus) {
  if (run_ == nullptr) return;
  run_->censusNs += census_.end();
  updateRun(kernel::monotonicNs());
  run_->status = programStatus;
  List<Descendant> descendants;
  if (run_->isAttached == 0) listDescendants(descendants);
  for (const auto& [pid, stat] : descendants) {
    if (pid != witness_ && stat.state != 0 && (stat.state != 'Z' || stat.threads > 1)) run_->leftOrphans = 1;
  }
  store(run_->ended, 1);
  // No process has this start time. So the report, for which we wait, takes the capture as finished and stores it.
  store(capture_.writer().kernelStartTime, 0);
  run_ = nullptr;
}

}  // namespace tidemark
