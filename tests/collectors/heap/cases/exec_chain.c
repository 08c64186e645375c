/* Survives a failed exec, then replaces itself under the same pid; -DEMPTY_ENV passes no environment.
 * Build: gcc -O2 -g [-DEMPTY_ENV] exec_chain.c
 * Truth: before_exec 4 x 250, after_failed_exec 6 x 350, new_image 8 x 450, all leaked. */
#include "case.h"

NOINLINE void before_exec(void) { keep(malloc(250)); }
NOINLINE void after_failed_exec(void) { keep(malloc(350)); }
NOINLINE void new_image(void) { keep(malloc(450)); }

int main(int argc, char** argv) {
  if (argc > 1) {
    REPEAT(8) new_image();
    return 0;
  }
  REPEAT(4) before_exec();
  CHECK(execl("/nonexistent/program", "program", (char*)NULL) == -1);
  REPEAT(6) after_failed_exec();
#ifdef EMPTY_ENV
  execle(argv[0], argv[0], "again", (char*)NULL, (char*[]){NULL});
#else
  execl(argv[0], argv[0], "again", (char*)NULL);
#endif
  CHECK(!"exec returned");
}
