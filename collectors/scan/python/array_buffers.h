// Finds the buffers of JAX's arrays. Some eight of XLA's structures lie between an array and its buffer's address.
// Their layouts change with each release, and their padding is full of old pointers to other arrays' structures.
//
// So the layout is measured. A route is a series of offsets, such as "the word at 88, there the word at 64, and there
// the word at 8". It is followed from all arrays at once. The true one leads each array to a block of its own, while
// the client that they share is one block, and an old pointer is there in only some. The widest route goes first.
#pragma once
#include "scan/python/guarded_reads.h"
#include "scan/python/paths.h"

namespace tidemark::scan {

bool isJaxArrayType(Object type);

class ArrayBuffers {
 public:
  ArrayBuffers(Marker& marker, Paths& paths, GuardedReads& reads) : marker_(marker), paths_(paths), reads_(reads) {}

  // Of several arrays that share a buffer, the first gets it.
  void add(AddressRange array, PathIndex path);
  // Call once, after the last `add`.
  void claim();

 private:
  struct Owner {
    PathIndex path;
    uint64_t devices;  // A bit for each on which it has its buffer.
  };
  // Where a route has led one array: to a structure, or to a buffer's address.
  struct Stop {
    uintptr_t address;
    uint32_t bytes;
    uint32_t owner;
  };
  struct Route {
    uint32_t firstStop;
    uint32_t width;  // Its number of stops.
    uint8_t length;
    bool endsAtBuffers;

    // Of equal widths, the shorter is the better.
    bool operator<(const Route& other) const {
      return width != other.width ? width < other.width : length > other.length;
    }
  };
  struct Visit {
    uint32_t lastRoute;  // The number of the latest that led there.
    bool isTaken;        // By a route that has been followed further.
  };

  void addRoute(Route route);
  bool take(Route& route);
  void extend(Route route, uint32_t offset, bool toBuffers);
  void claimAtEnd(Route route);

  Marker& marker_;
  Paths& paths_;
  GuardedReads& reads_;
  Array<Owner> owners_;
  Array<Stop> stops_;
  Array<Route> routes_;     // A heap.
  SumTable<Visit> visits_;  // By address.
  uint32_t routeCount_ = 0;
  bool hasFoundAny_ = false;
};

}  // namespace tidemark::scan
