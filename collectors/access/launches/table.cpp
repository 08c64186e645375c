#include "access/launches/table.h"

#include "access/memory/blocks.h"

namespace tidemark::access {
namespace {

// Host memory may be far larger than the GPU's, and few kernels reach it.
constexpr uint64_t kLargestShadowedOnHost = uint64_t{8} << 30;
// Reading a large shadow takes at most this share of the time.
constexpr uint64_t kTimeShare = 10;

uint64_t shadowBytes(const Block& block) { return block.words() * (sizeof(uint64_t) + sizeof(uint32_t)); }

bool mayShadow(const Gpu& gpu, const Block& block) {
  const AccessBlockRecord& record = block.record();
  if (record.space == Space::Pinned || record.space == Space::Managed) return record.bytes <= kLargestShadowedOnHost;
  return record.device == gpu.device;
}

bool listBlocks(Gpu& gpu, Table& table) {
  const StateLock lock;
  table.version = blocksVersion();
  for (Block* block = firstBlockEndingAfter(0); block != nullptr; block = firstBlockEndingAfter(block->end)) {
    if (table.rangeCount() == kNoRange || !table.blocks.push(block)) return false;
    block->references++;
    if (block->gpu == nullptr && mayShadow(gpu, *block)) block->gpu = &gpu;
    if (block->gpu == &gpu) block->shadowUsers++;
  }
  return true;
}

Range rangeOf(Gpu& gpu, Block& block) {
  Range range{block.start, block.end, 0, static_cast<uint32_t>(block.words() * 2),
              static_cast<uint32_t>(block.start / kWordBytes)};
  if (load(block.gpu) != &gpu) return range;
  if (block.shadow == 0 && !block.wasRefused) {
    block.shadow = gpu.memory.take(gpu.context, shadowBytes(block));
    block.wasRefused = block.shadow == 0;
    if (block.shadow != 0) gpu.clear(block.shadow, shadowBytes(block));
  }
  range.recentWords = block.shadow;
  return range;
}

bool upload(Gpu& gpu, Table& table) {
  const size_t bytes = table.rangeCount() * sizeof(Range);
  auto* ranges = allocateZeroed<Range>(table.rangeCount());
  table.ranges = ranges != nullptr ? gpu.memory.take(gpu.context, bytes) : 0;
  bool isThere = table.ranges != 0;
  if (isThere) {
    for (size_t index = 0; index < table.blocks.size(); index++) ranges[index] = rangeOf(gpu, *table.blocks[index]);
    ranges[table.blocks.size()].start = UINT64_MAX;
    isThere = gpu.upload(table.ranges, ranges, bytes);
  }
  free(ranges);
  return isThere;
}

bool isCurrent(const Table* table) {
  const StateLock lock;
  return table != nullptr && table->version == blocksVersion();
}

}  // namespace

Table* currentTable(Gpu& gpu) {
  if (!isCurrent(gpu.table)) {
    auto* table = allocateZeroed<Table>();
    if (table == nullptr) return nullptr;
    table->references = 1;
    const bool isListed = listBlocks(gpu, *table);
    // After the listing, so that live blocks keep their shadows, and before the upload, which can use the others' room.
    if (isListed && gpu.table != nullptr) releaseTable(gpu, exchange(gpu.table, nullptr));
    if (!isListed || !upload(gpu, *table)) {
      releaseTable(gpu, table);
      return nullptr;
    }
    gpu.table = table;
  }
  gpu.table->references++;
  return gpu.table;
}

void releaseTable(Gpu& gpu, Table* table) {
  if (--table->references != 0) return;
  for (Block* block : table->blocks) {
    if (load(block->gpu) != &gpu || --block->shadowUsers != 0) continue;
    readShadow(gpu, *block, true);
    gpu.memory.give(exchange(block->shadow, 0), shadowBytes(*block));
  }
  gpu.memory.give(table->ranges, table->rangeCount() * sizeof(Range));
  const StateLock lock;
  for (Block* block : table->blocks) block->release();
  table->blocks.release();
  free(table);
}

void readShadow(Gpu& gpu, Block& block, bool urgent) {
  constexpr uint64_t kWordsAtOnce = Gpu::kStagingBytes / sizeof(uint32_t);
  const uint64_t words = block.words();
  if (load(block.gpu) != &gpu || block.shadow == 0 || block.record().isUnread == 0) return;
  const uint64_t startNs = kernel::monotonicNs();
  if (!urgent && words > kWordsAtOnce && startNs < block.nextReadNs) return;
  for (uint64_t first = 0; first < words; first += kWordsAtOnce) {
    const uint64_t count = lesser(words - first, kWordsAtOnce);
    const uint64_t from = block.shadow + words * sizeof(uint64_t) + first * sizeof(uint32_t);
    if (!gpu.download(from, count * sizeof(uint32_t))) return;
    const StateLock lock;
    const auto* marks = reinterpret_cast<const uint32_t*>(gpu.staging);
    for (uint64_t index = 0; index < count; index++) block.touchWord(first + index, marks[index]);
  }
  block.record().isUnread = false;
  block.nextReadNs = startNs + (kernel::monotonicNs() - startNs) * kTimeShare;
}

}  // namespace tidemark::access
