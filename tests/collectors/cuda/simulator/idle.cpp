// Whatever function simulator.cpp does not define succeeds and does nothing.
#include "cuda/support/cupti.h"

#define TM_IDLE(name, symbol)                             \
  __attribute__((weak)) int idle##name() __asm__(symbol); \
  int idle##name() { return 0; }
#define TM_IDLE_CUPTI(name) TM_IDLE(Cupti##name, "cupti" #name)
#define TM_IDLE_DRIVER(name) TM_IDLE(Driver##name, "cu" #name)

TM_CUPTI_FUNCTIONS(TM_IDLE_CUPTI)
TM_DRIVER_FUNCTIONS(TM_IDLE_DRIVER)
