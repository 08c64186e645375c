// tidemark-supervisor --profile FOLDER [--scratch FOLDER] [--if-unstarted remove|empty] [--preload LIST]
//                     [--reporter PATH | --hint TEXT] -- COMMAND...
// src/launch/plan.ts writes this command line, and so does a bundle's script.
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "core/executable.h"
#include "core/rank.h"
#include "supervisor/children.h"
#include "supervisor/environment.h"
#include "supervisor/recorder.h"
#include "supervisor/scratch.h"

namespace tidemark {
namespace {

struct Options {
  const char* profile;
  const char* scratch;
  // A bundle's script hands no environment over: the program gets ours, with this as LD_PRELOAD.
  const char* preload;
  // What becomes of the profile if the program cannot start. By default it is kept, for the other ranks.
  const char* ifUnstarted;
  const char* reporter;
  // The first rank prints it at its end.
  const char* hint;
  char** command;
};

Options parseOptions(char** words) {
  Options options{};
  for (; words[0] != nullptr && words[1] != nullptr && options.command == nullptr; words += 2) {
    if (strcmp(*words, "--profile") == 0) options.profile = words[1];
    if (strcmp(*words, "--scratch") == 0) options.scratch = words[1];
    if (strcmp(*words, "--preload") == 0) options.preload = words[1];
    if (strcmp(*words, "--if-unstarted") == 0) options.ifUnstarted = words[1];
    if (strcmp(*words, "--reporter") == 0) options.reporter = words[1];
    if (strcmp(*words, "--hint") == 0) options.hint = words[1];
    if (strcmp(*words, "--") == 0) options.command = words + 1;
  }
  return options;
}

// Returns a shell's status for a program that did not start.
int refuse(const Options& options, int error) {
  const char* remedy = "check the file and this machine's limits";
  if (error == ENOENT)
    remedy = "check its path, and the interpreter or loader that it names (a CRLF after #! breaks it)";
  if (error == EACCES)
    remedy = "check its permissions and its interpreter's, and that its folder is not mounted noexec";
  char name[PATH_MAX];
  TextBuffer(name).add(options.command[0]);
  for (char* letter = name; *letter != 0; letter++) {
    if (static_cast<unsigned char>(*letter) < ' ') *letter = '?';
  }
  dprintf(STDERR_FILENO, "tidemark: cannot start %s (%s); %s\n", name, strerror(error), remedy);
  if (options.ifUnstarted != nullptr && rmdir(Path(options.profile, "captures").text()) == 0) {
    unlink(Path(options.profile, "manifest.json").text());
    if (strcmp(options.ifUnstarted, "remove") == 0) rmdir(options.profile);
  }
  return error == ENOENT ? 127 : 126;
}

// Reaps the program and the orphans that we adopted. Returns whether the program has ended, with its `status`.
bool reapChildren(pid_t program, const Witness& witness, Recorder& recorder, int& status) {
  for (bool ended = false;;) {
    siginfo_t child{};
    if (waitid(P_ALL, 0, &child, WEXITED | WSTOPPED | WNOHANG | WNOWAIT) != 0 || child.si_pid == 0) return ended;
    // ru_maxrss sees a last surge that no sample did, but it also covers the children that the process reaped.
    const bool wasChildless = readStat(child.si_pid).reapedChildrensFaults == 0;
    int childStatus = 0;
    rusage usage{};
    if (wait4(child.si_pid, &childStatus, WNOHANG | WUNTRACED, &usage) <= 0) continue;
    if (WIFSTOPPED(childStatus)) {
      if (child.si_pid == program) stopLike(WSTOPSIG(childStatus), witness);
      continue;
    }
    recorder.childEnded(child.si_pid, childStatus, wasChildless ? usage.ru_maxrss * 1024 : 0);
    if (child.si_pid == program) {
      ended = true;
      status = childStatus;
    }
  }
}

int superviseToEnd(pid_t program, Witness& witness, Recorder& recorder, Scratch& scratch) {
  for (int status = 0;;) {
    siginfo_t signal{};
    if (!awaitSignal(recorder.sampleIfDue(), signal)) continue;
    if (signal.si_signo != SIGCHLD) {
      scratch.hurry();
      passOn(signal, program, witness);
    } else if (reapChildren(program, witness, recorder, status)) {
      return status;
    }
  }
}

int supervise(char** arguments, const Options& options, char** environment) {
  const InheritedSignals signals = blockSignals();
  prctl(PR_SET_NAME, "tidemark");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const JobPlace place = placeFromEnvironment(environment);
  const char* hint = place.rank <= 0 ? options.hint : nullptr;
  char unseenFile[PATH_MAX];
  const char* unseen = whyUnseen(options.command[0], true, unseenFile);
  Recorder recorder;
  Scratch scratch(options.scratch, options.profile);
  const char* written = options.scratch != nullptr ? options.scratch : options.profile;
  const int unwritable = recorder.open(written, findVariable(environment, "TIDEMARK_PROFILE_ID"), options.command, place);

  const pid_t program = startProgram(options.command, environment, signals);
  if (program < 0) {
    recorder.discard();
    scratch.remove();
    return refuse(options, -program);
  }
  releaseDescriptors();
  Witness witness;
  witness.start(program, arguments, options.command);
  recorder.watch(program, witness.pid());
  if (unwritable != 0) {
    dprintf(STDERR_FILENO, "tidemark: cannot write to the profile (%s); the program runs on\n", strerror(unwritable));
  }
  scratch.start();
  const bool mayPrint = options.reporter != nullptr || hint != nullptr || options.scratch != nullptr;
  if (!mayPrint) dup2(STDIN_FILENO, STDERR_FILENO);  // That is /dev/null by now.
  if (unseen != nullptr) recorder.notice(unseen, unseenFile);

  const int status = superviseToEnd(program, witness, recorder, scratch);
  recorder.close(status);
  witness.end();
  if (const int error = scratch.finish()) {
    dprintf(STDERR_FILENO, "tidemark: cannot copy to the profile (%s); move %s/captures/* to %s/captures\n",
            strerror(error), options.scratch, options.profile);
  }
  if (options.reporter != nullptr) printReport(options.reporter, options.profile, signals);
  if (hint != nullptr) dprintf(STDERR_FILENO, "tidemark: %s\n", hint);
  endLike(status);
}

}  // namespace
}  // namespace tidemark

int main(int /*count*/, char** arguments) {
  const tidemark::Options options = tidemark::parseOptions(arguments + 1);
  const bool preloads = options.preload != nullptr && setenv("LD_PRELOAD", options.preload, 1) == 0;
  char** environment = preloads ? environ : tidemark::takeProgramEnvironment();
  if (options.profile == nullptr || options.command == nullptr || environment == nullptr) {
    dprintf(STDERR_FILENO, "tidemark: the supervisor is not started by hand; use: tidemark run -- ./app\n");
    return 2;
  }
  return tidemark::supervise(arguments, options, environment);
}
