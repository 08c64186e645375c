/* x86-64 only. Allocates below generated code with no unwind data and a junk frame pointer, then
 * registers unwind data, which libgcc sorts with malloc under its own lock. Build: gcc -O2 -g
 * Truth: below_jit 20 x 512 and after_register 1 x 640, all leaked. */
#include "case.h"

#include <execinfo.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

void __register_frame(void* table);

static const unsigned char code[] = {
    0x55,                         /* push %rbp         */
    0xbd, 0x00, 0x50, 0x00, 0x00, /* mov  $0x5000,%ebp */
    0xff, 0xd7,                   /* call *%rdi        */
    0x5d, 0xc3,                   /* pop  %rbp; ret    */
};

/* An .eh_frame table: one CIE, one FDE for the generated code, and the terminator. */
static struct {
  uint32_t cie_length, cie_id;
  uint8_t cie[16];
  uint32_t fde_length, cie_distance;
  uint64_t start, size, terminator;
} table = {20, 0, {1, 0, 1, 0x78, 16, 0x0c, 7, 16, 0x90, 1}, 20, 28, 0, sizeof code, 0};

NOINLINE void below_jit(void) { keep(malloc(512)); }
NOINLINE void after_register(void) { keep(malloc(640)); }

int main(void) {
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(page != MAP_FAILED);
  memcpy(page, code, sizeof code);
  CHECK(mprotect(page, 4096, PROT_READ | PROT_EXEC) == 0);
  REPEAT(20)((void (*)(void (*)(void)))page)(below_jit);

  void* frames[8];
  backtrace(frames, 8); /* loads the unwinder, so nothing allocates between the next two calls */
  table.start = (uintptr_t)page;
  __register_frame(&table);
  CHECK(backtrace(frames, 8) > 0);
  after_register();
}
