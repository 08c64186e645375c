/* confined STEP...: gives up rights as daemons do, and works in between. It prints "done" at its end. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define CHECK(condition) \
  if (!(condition)) abort()
#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ON(number, action) BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1), BPF_STMT(BPF_RET, action)
#define ALLOW(name) ON(SYS_##name, SECCOMP_RET_ALLOW)
#define KILL(name) ON(SYS_##name, SECCOMP_RET_KILL_PROCESS)
#define FILTER(...) \
  (&(struct sock_fprog){sizeof((struct sock_filter[]){__VA_ARGS__}) / 8, (struct sock_filter[]){__VA_ARGS__}})
#define OTHERWISE(action) BPF_STMT(BPF_RET, SECCOMP_RET_##action)
#define LEAST ALLOW(write), ALLOW(brk), ALLOW(exit_group), ALLOW(mmap), ALLOW(munmap)

static void* volatile last;

static void walk(int depth, unsigned bits);
NOINLINE static void leaf(void) { free(last = malloc(32)); }
NOINLINE static void left(int depth, unsigned bits) { walk(depth, bits), last = 0; }
NOINLINE static void right(int depth, unsigned bits) { walk(depth, bits), last = &bits; }
NOINLINE static void walk(int depth, unsigned bits) {
  depth == 0 ? leaf() : (bits & 1 ? left : right)(depth - 1, bits >> 1);
  last = 0;
}

/* Each block has a stack of its own, so the capture must grow many times. */
static void* work(void* unused) {
  for (unsigned i = 0; i < 5000; i++) walk(16, i);
  return unused;
}

static void install(const struct sock_fprog* filter) {
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, filter) == 0);
}

static void limit(int resource, rlim_t value) { CHECK(setrlimit(resource, &(struct rlimit){value, value}) == 0); }

static void finish(void) {
  CHECK(write(1, "done\n", 5) == 5);
  exit(0);
}

static void confine(const char* step) {
  if (!strcmp(step, "setuid")) CHECK(setgid(65534) == 0 && setuid(65534) == 0);
  if (!strcmp(step, "seteuid")) CHECK(seteuid(65534) == 0);
  if (!strcmp(step, "chroot")) CHECK(chroot("/usr/include") == 0 && chdir("/") == 0);
  if (!strcmp(step, "no-files")) limit(RLIMIT_NOFILE, 0), limit(RLIMIT_FSIZE, 0);
  if (!strcmp(step, "descriptors")) {
    limit(RLIMIT_NOFILE, 64);
    while (open("/dev/null", O_RDONLY) >= 0) {
    }
  }
  if (!strcmp(step, "no-open")) install(FILTER(LOAD(nr), KILL(openat), KILL(truncate), OTHERWISE(ALLOW)));
  if (!strcmp(step, "no-truncate")) install(FILTER(LOAD(nr), KILL(ftruncate), KILL(truncate), OTHERWISE(ALLOW)));
  if (!strcmp(step, "refused"))
    install(FILTER(LOAD(nr), ON(SYS_ftruncate, SECCOMP_RET_ERRNO | EPERM), OTHERWISE(ALLOW)));
  if (!strcmp(step, "no-reboot")) install(FILTER(LOAD(nr), KILL(reboot), OTHERWISE(ALLOW)));
  /* It looks at an argument too: of futex's operations it allows only those below 8. */
  if (!strcmp(step, "allow-list")) {
    install(FILTER(LOAD(nr), LEAST, ALLOW(mremap), ALLOW(getpid), ALLOW(rt_sigprocmask),
                   BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_futex, 0, 4), LOAD(args[1]), BPF_STMT(BPF_ALU | BPF_AND, 127),
                   BPF_JUMP(BPF_JMP | BPF_JGE, 8, 1, 0), OTHERWISE(ALLOW), OTHERWISE(KILL_PROCESS)));
  }
  if (!strcmp(step, "no-sleep")) {
    install(FILTER(LOAD(nr), KILL(nanosleep), KILL(clock_nanosleep), KILL(sched_yield), OTHERWISE(ALLOW)));
  }
  if (!strcmp(step, "no-handlers")) install(FILTER(LOAD(nr), KILL(rt_sigreturn), OTHERWISE(ALLOW)));
  if (!strcmp(step, "least")) install(FILTER(LOAD(nr), LEAST, OTHERWISE(KILL_PROCESS)));
  if (!strcmp(step, "by-lookup")) {
    int (*call)(int, ...) = (int (*)(int, ...))dlsym(dlopen("libc.so.6", RTLD_NOW), "prctl");
    CHECK(call(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0);
    CHECK(call(PR_SET_SECCOMP, 2L, FILTER(LOAD(nr), KILL(truncate), KILL(openat), OTHERWISE(ALLOW))) == 0);
  }
  /* The kernel refuses each of these. */
  if (!strcmp(step, "probes")) {
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) < 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) < 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, (void*)8) < 0);
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, FILTER(LOAD(nr))) < 0);
  }
  if (!strcmp(step, "no-clock")) CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
  if (!strcmp(step, "strict")) {
    leaf();
    /* In a container, which has a filter already, the kernel refuses this. */
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0 || prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
    work(NULL);
    CHECK(write(1, "done\n", 5) == 5);
    syscall(SYS_exit, 0);
  }
}

int main(int argc, char** argv) {
  free(last = malloc(100));
  for (char** step = argv + 1; step < argv + argc; step++) {
    confine(*step);
    if (!strcmp(*step, "work")) work(NULL);
    if (!strcmp(*step, "thread")) {
      pthread_t thread;
      CHECK(pthread_create(&thread, NULL, work, NULL) == 0 && pthread_join(thread, NULL) == 0);
    }
    if (!strcmp(*step, "threads")) {
      pthread_t threads[8];
      for (int i = 0; i < 8; i++) CHECK(pthread_create(&threads[i], NULL, work, NULL) == 0);
      for (int i = 0; i < 8; i++) CHECK(pthread_join(threads[i], NULL) == 0);
    }
    if (!strcmp(*step, "vfork-exec")) {
      int status = 0;
      if (vfork() == 0) confine("no-truncate"), execlp("true", "true", NULL), _exit(1);
      CHECK(wait(&status) > 0 && status == 0);
    }
    /* The child takes the remaining steps. */
    if (!strcmp(*step, "fork") && fork() != 0) {
      int status = 0;
      CHECK(wait(&status) > 0 && status == 0);
      return 0;
    }
    if (!strcmp(*step, "system")) CHECK(system("ls / >/dev/null") == 0);
    if (!strcmp(*step, "exec")) CHECK(execlp("sh", "sh", "-c", "ls / >/dev/null && echo done", NULL) == 0);
  }
  finish();
}
