#include "scan/python/array_buffers.h"

#include <algorithm>

namespace tidemark::scan {
namespace {

constexpr uint8_t kLongestRoute = 14;
constexpr uint64_t kLargestStructure = 4096;
// Where more arrays meet in each block, the route has reached what they share, such as their device.
constexpr size_t kMostSharers = 8;
// These end the search for a buffer that no array has.
constexpr size_t kMostRoutes = 8192;
constexpr size_t kStopsPerArray = 256;

}  // namespace

// Its module has had several names.
bool isJaxArrayType(Object type) {
  const char* name = pointer(type, kTypeName);
  const char* dot = strrchr(name, '.');
  return strcmp(dot != nullptr ? dot + 1 : name, "ArrayImpl") == 0;
}

void ArrayBuffers::add(AddressRange array, PathIndex path) {
  if (array.bytes == 0) return;
  stops_.add({array.start, static_cast<uint32_t>(array.bytes), static_cast<uint32_t>(owners_.size())});
  owners_.add({path, 0});
}

void ArrayBuffers::addRoute(Route route) {
  if (route.width == 0) return;
  routes_.add(route);
  std::push_heap(routes_.begin(), routes_.end());
}

// A route that has lost some of its stops to a better one waits for its turn again.
bool ArrayBuffers::take(Route& route) {
  Stop* stops = &stops_[route.firstStop];
  const Stop* end =
      std::remove_if(stops, stops + route.width, [&](const Stop& stop) { return visits_[stop.address].isTaken; });
  const uint32_t earlierWidth = exchange(route.width, end - stops);
  if (route.width != earlierWidth) return addRoute(route), false;
  for (; stops < end; stops++) visits_[stops->address].isTaken = true;
  return true;
}

void ArrayBuffers::extend(Route route, uint32_t offset, bool toBuffers) {
  const uint32_t number = ++routeCount_;
  const auto first = static_cast<uint32_t>(stops_.size());
  size_t arrivals = 0;
  for (uint32_t i = 0; i < route.width && reads_.step(); i++) {
    const Stop from = stops_[route.firstStop + i];
    if (offset + kWord > from.bytes) continue;
    const auto word = field<uintptr_t>(objectAt(from.address), offset);
    Block block{word, 0, nullptr, 0};
    if (toBuffers) {
      if (!marker_.pools.isUnreached(word)) continue;
    } else {
      if (marker_.heap.extent().contains(word)) block = marker_.heap.find(word);
      if (!block || block.bytes > kLargestStructure || word - block.start > Marker::kMostPadding) continue;
    }
    Visit& visit = visits_[block.start];
    if (visit.isTaken) continue;
    arrivals++;
    if (exchange(visit.lastRoute, number) != number)
      stops_.add({block.start, static_cast<uint32_t>(block.bytes), from.owner});
  }
  const auto width = static_cast<uint32_t>(stops_.size() - first);
  if (arrivals <= kMostSharers * width) addRoute({first, width, static_cast<uint8_t>(route.length + 1), toBuffers});
}

// An array has one buffer on each device at most, so whatever else it leads to is another's.
void ArrayBuffers::claimAtEnd(Route route) {
  for (uint32_t i = 0; i < route.width; i++) {
    const Stop stop = stops_[route.firstStop + i];
    if (!marker_.pools.isUnreached(stop.address)) continue;
    Owner& owner = owners_[stop.owner];
    const uint64_t device = uint64_t{1} << marker_.pools.gaugeOf(stop.address) % 64;
    if ((owner.devices & device) != 0) continue;
    hasFoundAny_ = true;
    owner.devices |= device;
    marker_.pools.claim(stop.address, marker_.holders, paths_.holderOf(owner.path, UINT64_MAX));
  }
}

void ArrayBuffers::claim() {
  if (owners_.size() == 0) return;
  addRoute({0, static_cast<uint32_t>(owners_.size()), 0, false});
  const size_t mostStops = owners_.size() * kStopsPerArray + kMostRoutes * kLongestRoute;
  for (size_t taken = 0; routes_.size() > 0 && taken < kMostRoutes && marker_.pools.soughtCount() > 0; taken++) {
    std::pop_heap(routes_.begin(), routes_.end());
    Route route = routes_.pop();
    if (!route.endsAtBuffers && !take(route)) continue;
    if (route.endsAtBuffers) claimAtEnd(route);
    if (route.endsAtBuffers || route.length == kLongestRoute || stops_.size() > mostStops) continue;
    uint32_t bytes = 0;
    for (uint32_t i = 0; i < route.width; i++) bytes = greater(bytes, stops_[route.firstStop + i].bytes);
    reads_.attempt([&] {
      for (uint32_t offset = 0; offset < bytes; offset += kWord)
        extend(route, offset, true), extend(route, offset, false);
    });
  }
  // The Marker would give these to whichever variable has an old pointer into XLA's structures.
  if (!hasFoundAny_ || reads_.isOutOfTime()) return;
  const PathIndex rest = paths_.root({Segment::Form::Text, "the runtime of JAX"});
  marker_.pools.claimAllOf(PoolBlocks::Owner::Array, marker_.holders, paths_.holderOf(rest, UINT64_MAX));
}

}  // namespace tidemark::scan
