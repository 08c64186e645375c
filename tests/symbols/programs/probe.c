// Prints the ELF address of each call to it. Callers pass distinct numbers so that the compiler merges no two calls.
#include <link.h>
#include <stdio.h>

static int first_module(struct dl_phdr_info* module, size_t size, void* bias) {
  (void)size;
  *(ElfW(Addr)*)bias = module->dlpi_addr;
  return 1;
}

void probe(int number) {
  ElfW(Addr) bias = 0;
  dl_iterate_phdr(first_module, &bias);
  printf("%d %lu\n", number, (unsigned long)__builtin_return_address(0) - 1 - bias);
  fflush(stdout);
}
