#include "numa/topology.h"

#include "core/api.h"

namespace tidemark::numa {
namespace {

constexpr size_t kLongestList = 8192;

template <size_t Capacity>
const char* pathOf(char (&path)[Capacity], const char* kind, unsigned number, const char* file) {
  TextBuffer text(path);
  return text.add("/sys/devices/system/").add(kind).add("/").add(kind).addNumber(number).add("/").add(file).text();
}

unsigned countOf(const NumberSet& set) {
  unsigned count = 0;
  set.forEach([&](unsigned) { count++; });
  return count;
}

// A container may have only some of the machine's CPUs. A rank's own binding must not count.
NumberSet usableCpus() {
  const char* const paths[] = {"/sys/fs/cgroup/cpuset.cpus.effective", "/sys/fs/cgroup/cpuset/cpuset.effective_cpus",
                               "/sys/devices/system/cpu/online"};
  NumberSet cpus{};
  for (const char* path : paths) {
    if (countOf(cpus = NumberSet::read(path)) > 0) return cpus;
  }
  kernel::call(SYS_sched_getaffinity, 0, sizeof cpus, &cpus);
  return cpus;
}

// Numbers the cores in nodeOfCpu, or with `asCores` false the CPUs, and returns how many there are.
unsigned numberUnits(bool asCores) {
  NumberSet seen{};
  unsigned units = 0;
  topology.cpus.forEach([&](unsigned cpu) {
    if (seen.has(cpu)) return;
    char path[96];
    NumberSet unit = asCores ? NumberSet::read(pathOf(path, "cpu", cpu, "topology/thread_siblings_list")) : NumberSet{};
    unit.add(cpu);
    unit.forEach([&](unsigned sibling) {
      seen.add(sibling);
      topology.nodeOfCpu[sibling] = units;
    });
    units++;
  });
  return units;
}

// The hardware threads of a core stay together, or a thread that is bound to a core would span two nodes.
void simulate(unsigned wanted) {
  topology.simulated = true;
  topology.cpus = usableCpus();
  unsigned units = numberUnits(true);
  if (units < wanted) units = numberUnits(false);
  const unsigned count = lesser(lesser(wanted, units), kMaxNodes);
  if (count < wanted) {
    char text[24];
    api::notice("numa-few-cpus", TextBuffer(text).addNumber(count).text());
  }
  topology.cpus.forEach([&](unsigned cpu) {
    topology.nodeOfCpu[cpu] = topology.nodeOfCpu[cpu] * count / units;
    topology.nodes.add(topology.nodeOfCpu[cpu]);
  });
}

void readRealNodes() {
  NumberSet::read("/sys/devices/system/node/online").forEach([](unsigned node) {
    if (node >= kMaxNodes) return;
    char path[96];
    topology.nodes.add(node);
    NumberSet::read(pathOf(path, "node", node, "cpulist")).forEach([&](unsigned cpu) {
      topology.cpus.add(cpu);
      topology.nodeOfCpu[cpu] = node;
    });
  });
  if (countOf(topology.nodes) > 0) return;
  // A kernel that was built without NUMA.
  topology.nodes.add(0);
  topology.cpus = usableCpus();
}

// Its first line is "Node 0 MemTotal: 123 kB".
uint64_t memoryBytesOf(unsigned node) {
  char path[96];
  char text[128];
  kernel::readText(pathOf(path, "node", node, "meminfo"), text, sizeof text);
  const char* colon = strchr(text, ':');
  return colon != nullptr ? parseNumber(colon + 1 + strspn(colon + 1, " ")) * 1024 : 0;
}

template <class Add>
void writeList(const NumberSet& set, Add add) {
  bool isFirst = true;
  set.forEach([&](unsigned number) {
    const bool follows = number > 0 && set.has(number - 1);
    if (follows && set.has(number + 1)) return;
    char text[16];
    add(TextBuffer(text).add(follows ? "-" : isFirst ? "" : ",").addNumber(number));
    isFirst = false;
  });
}

}  // namespace

uint64_t NumberSet::hash() const {
  uint64_t hash = 1;
  for (const uint64_t word : words) hash = mixHash(hash, word);
  return hash | 1;
}

NumberSet NumberSet::read(const char* path) {
  static char text[kLongestList];
  NumberSet set{};
  kernel::readText(path, text, sizeof text);
  for (const char* at = text; *at >= '0' && *at <= '9'; at += strspn(at, ",")) {
    const uint64_t first = parseNumber(at);
    at += strspn(at, "0123456789");
    const uint64_t last = *at == '-' ? parseNumber(at + 1) : first;
    at += strspn(at, "-0123456789");
    for (uint64_t number = first; number <= last && number < kMaxCpus; number++) set.add(number);
  }
  return set;
}

Ref NumberSet::record(Capture& capture) const {
  size_t length = 0;
  writeList(*this, [&](const TextBuffer& part) { length += part.length(); });
  const Ref blob = length > 0 && length <= Capture::kMaxBlobBytes ? capture.blob(nullptr, length) : 0;
  if (blob == 0) return 0;
  char* end = capture.blobData(blob);
  writeList(*this, [&](const TextBuffer& part) { end = static_cast<char*>(mempcpy(end, part.text(), part.length())); });
  return blob;
}

void readTopology() {
  const char* wanted = api::setting("TIDEMARK_NUMA_NODES");
  wanted != nullptr&& parseNumber(wanted) > 0 ? simulate(parseNumber(wanted)) : readRealNodes();
  topology.nodeCount = countOf(topology.nodes);
}

bool recordTopology(Capture& capture, NumaNodeRecord** records) {
  bool whole = true;
  topology.nodes.forEach([&](unsigned node) {
    const Placed<NumaNodeRecord> record = capture.reserve<NumaNodeRecord>();
    whole = whole && record;
    if (!whole) return;
    NumberSet cpus{};
    topology.cpus.forEach([&](unsigned cpu) {
      if (topology.nodeOfCpu[cpu] == node) cpus.add(cpu);
    });
    record->node = node;
    record->cpus = cpus.record(capture);
    if (!topology.simulated) {
      static char distances[4 * kMaxNodes];
      char path[96];
      kernel::readText(pathOf(path, "node", node, "distance"), distances, sizeof distances);
      record->distances = capture.text(distances);
      record->memoryBytes = memoryBytesOf(node);
    }
    record.publish();
    records[node] = record.record;
  });
  return whole;
}

int nodeOfAll(const NumberSet& cpus) {
  int node = -1;
  bool several = false;
  cpus.forEach([&](unsigned cpu) {
    if (!topology.cpus.has(cpu)) return;
    several |= node >= 0 && node != topology.nodeOfCpu[cpu];
    node = topology.nodeOfCpu[cpu];
  });
  return several ? -1 : node;
}

}  // namespace tidemark::numa
