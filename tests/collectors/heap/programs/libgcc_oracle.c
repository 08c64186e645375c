/* An allocator that counts its callers' stacks as libgcc sees them. It writes "hash count" lines to $ORACLE_OUTPUT when
 * the program ends, or ends it after $ORACLE_LIMIT allocations. For one thread. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <link.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void __libc_free(void*);

enum { kSlots = 1 << 21, kMaxDepth = 4096 };

struct Module {
  uintptr_t start, end, base;
  int ours;
};

static struct Module modules[256];
static int module_count;
static uintptr_t offsets[kMaxDepth];
static int depth;
static struct { uint64_t hash, count; } stacks[kSlots];
static long remaining = -1;

static int add_module(struct dl_phdr_info* info, size_t size, void* pc) {
  for (int i = 0; i < info->dlpi_phnum && size > 0; i++) {
    const uintptr_t start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
    if (info->dlpi_phdr[i].p_type != PT_LOAD || (uintptr_t)pc - start >= info->dlpi_phdr[i].p_memsz) continue;
    const int ours = strstr(info->dlpi_name, "libtidemark") != NULL || strstr(info->dlpi_name, "oracle") != NULL;
    modules[module_count++] = (struct Module){start, start + info->dlpi_phdr[i].p_memsz, info->dlpi_addr, ours};
    return 1;
  }
  return 0;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context* context, void* unused) {
  const uintptr_t pc = _Unwind_GetIP(context) - 1;
  if (pc + 1 == 0) return _URC_NO_REASON;
  int i = 0;
  while (i < module_count && (pc < modules[i].start || pc >= modules[i].end)) i++;
  if ((i == module_count && !dl_iterate_phdr(add_module, (void*)pc)) || depth == kMaxDepth || unused) abort();
  if (!modules[i].ours) offsets[depth++] = pc - modules[i].base;
  return _URC_NO_REASON;
}

static void write_counts(int status, void* unused) {
  const int file = open(getenv("ORACLE_OUTPUT"), O_WRONLY | O_CREAT | O_TRUNC, 0666);
  static char lines[kSlots * 32];
  size_t length = 0;
  for (int i = 0; i < kSlots; i++) {
    if (stacks[i].count) length += sprintf(lines + length, "%lu %lu\n", stacks[i].hash, stacks[i].count);
  }
  _exit(write(file, lines, length) < 0 || unused ? 1 : status);
}

__attribute__((constructor)) static void start(void) {
  remaining = atol(getenv("ORACLE_LIMIT"));
  on_exit(write_counts, NULL);
}

static void* counted(void* block) {
  if (!block) return NULL;
  if (remaining-- == 0) write_counts(0, NULL);
  depth = 0;
  _Unwind_Backtrace(add_frame, NULL);
  uint64_t hash = 0;
  while (depth > 0) hash = (hash + offsets[--depth] + 1) * 0x9e3779b97f4a7c15;
  size_t slot = hash >> 43;
  while (stacks[slot].count && stacks[slot].hash != hash) slot = (slot + 1) % kSlots;
  stacks[slot].hash = hash;
  stacks[slot].count++;
  return block;
}

void* malloc(size_t bytes) { return counted(__libc_malloc(bytes)); }
void* calloc(size_t count, size_t size) { return counted(__libc_calloc(count, size)); }
void* realloc(void* old, size_t bytes) { return counted(__libc_realloc(old, bytes)); }
void free(void* block) { __libc_free(block); }
