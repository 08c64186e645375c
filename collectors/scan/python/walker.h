// Walks Python's objects exactly, breadth first, and counts their blocks under the names that lead to them.
//
// It claims the native blocks that an object points to, such as an array's buffer, but leaves reading them to the
// Marker. That waits until the walk is over, since a native pointer may lead back to objects that have a better name.
#pragma once
#include "scan/python/array_buffers.h"
#include "scan/python/attributes.h"
#include "scan/python/guarded_reads.h"

namespace tidemark::scan {

class Walker {
 public:
  Walker(Marker& marker, ObjectMemory& memory, Types& types, Paths& paths, GuardedReads& reads);

  // Marks an object, so that no path leads through it. Returns false if it was marked already.
  bool reserve(Object object) { return memory_.mark(memory_.keyOf(object)); }
  // For objects that were reserved.
  void addReserved(Object object, PathIndex path) { enqueue({object, path}); }
  void addNamespace(Object dict, PathIndex path, Object ownersType = nullptr);
  // `word` may be any number.
  void addIfObject(Object word, PathIndex path, Segment segment);
  // Until this is called, a class is walked only from the module that defines it.
  void addClasses();
  // Walks all that the added objects lead to.
  void drain();

  // Claims what the autograd graphs of the tensors so far have saved.
  void followGraphs();
  // Claims the buffers of JAX's arrays. Call once, before any native block is followed.
  void followArrays() { arrays_.claim(); }
  // Has the Marker follow the native blocks that have been claimed so far, in the order of the drains.
  void followNativeBlocks(uint8_t hops);
  // A hint is a pointer into the middle of a block, or an address that is kept as an integer or in bytes, as by ctypes.
  // It may be chance, so this comes after all other roots.
  void followHints();
  // An arena of small objects counts for the path that holds most of them.
  void countArenas();

  // The name of the module whose variables are being added.
  Object module = nullptr;

 private:
  struct Item {
    Object object;
    PathIndex path;
  };
  struct Unread {
    AddressRange range;  // Empty where a drain ended.
    PathIndex path;
  };
  // A reference from an object of `type` at `path`. Its own path is made only if it is needed.
  struct Edge {
    PathIndex path;
    Object type;
    Segment segment;
  };

  static constexpr size_t kQueueLength = 1 << 16;
  static constexpr unsigned kMaxNesting = 24;

  TM_INLINE PathIndex pathOf(const Edge& edge) { return paths_.child(edge.path, edge.segment, edge.type); }
  void visit(Object object, const Edge& edge);
  void visitLeaf(Object object, Shape shape, const Edge& edge);
  void visitNamespace(Object dict, const Edge& edge);
  bool isAtHome(Object type) const;
  void enqueue(Item item);
  void expand(Item item);
  bool readObject(Object object, PathIndex path);
  void readTensor(Object tensor, PathIndex path);
  void readItems(Object items, size_t count, const Edge& edge);
  void readDict(Object dict, PathIndex path, Object ownersType, bool isNamespace);
  Edge edgeInFrame(Object object, Shape shape, PathIndex path, Object child);
  void followWords(Object object, size_t from, size_t to, PathIndex path);
  void followWord(uintptr_t word, PathIndex path);
  void readLater(Object object, size_t from, PathIndex path);

  AddressRange claim(uintptr_t address, const Edge& edge);
  AddressRange claimIn(BlockIndex& index, uintptr_t address, const Edge& edge);
  void countSlot(const ObjectMemory::Slot& slot, uintptr_t address, const Edge& edge);
  void countObject(Object object, PathIndex path);
  AddressRange extentOf(Object object);

  Marker& marker_;
  ObjectMemory& memory_;
  Types& types_;
  Paths& paths_;
  GuardedReads& reads_;
  // What does not fit in the queue goes depth first, so that a list of millions takes no memory here.
  Array<Item> queue_;
  uint64_t queueStart_ = 0;
  uint64_t queueEnd_ = 0;
  unsigned nesting_ = 0;
  Array<Item> stack_;
  Array<Item> keys_;  // An object that is a key is mostly owned elsewhere, so these come last.
  Array<Object> classes_;
  bool defersClasses_ = true;
  Array<Unread> unread_;
  Array<Item> hints_;
  Array<Item> graphs_;  // The autograd nodes of tensors.
  Array<const char*> nodes_;
  SumTable<bool> seenNodes_;
  ArrayBuffers arrays_;
};

}  // namespace tidemark::scan
