import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, findPython, output, record, scratch, TIDEMARK } from "../../../support/index.ts";
import { recorded, sql, top, warningCodes } from "../../heap/support.ts";
import { megabytesHeld, pythonCommand, VERSIONS } from "./support.ts";

const GLOBALS = {
  "shop.server.history[]": 2,
  "shop.Server.registry[]": 3,
  "__main__.slotted.payload": 4,
  "__main__.closure(): captured": 5,
  "__main__.cached[]": 6,
  "__main__.with_default.__defaults__[][]": 7,
  "__main__.generator(): pending": 8,
  "__main__.head.data": 1,
  "__main__.head.next.data": 9,
  "__main__.by_key[]": 11,
  "__main__.loaded[]": 12,
  "__main__.queue[]": 13,
  "__main__.deep[][].data": 15,
  "__main__.text": 16,
  "__main__.tracebacks[].tb_frame → parse(): request": 17,
};
const THREAD = { "work(): batches[]": 9 };
const RUNNING = { ...GLOBALS, ...THREAD, "end(): local": 14 };
const EXIT_FUNCTIONS = ["function", "method", "built-in", "partial", "free"];
const IGNORING_SIGINT = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"];

const lostBytes = async (profile: string): Promise<number> =>
  (await sql(profile, "SELECT sum(lost_bytes) AS bytes FROM sites"))[0].bytes;

describe.each(VERSIONS)("Python %s", (version) => {
  const python = pythonCommand(version)!;

  test.runIf(python)("names every kind of holder at a normal end, and no key", async () => {
    const { profile } = recorded(python("holders.py", "return"));
    for (const name of readdirSync(join(profile, "captures")))
      expect(readFileSync(join(profile, "captures", name)).includes("secret_")).toBe(false);
    expect(await megabytesHeld(profile)).toEqual({ ...GLOBALS, ...THREAD });
    expect(await sql(profile, "SELECT cause, outcome FROM scans")).toEqual([{ cause: "exit", outcome: "complete" }]);
    expect(await lostBytes(profile)).toBeLessThan(10_000);
    expect(await warningCodes(profile)).toEqual([]);
  });

  test.runIf(python)("names the locals of running functions at a signal and at a failed request", async () => {
    for (const [how, status] of [
      ["SIGTERM", 143],
      ["fail", 137],
    ] as const) {
      const outcome = record(python("holders.py", how));
      expect([outcome.status, await megabytesHeld(outcome.profile)]).toEqual([status, RUNNING]);
    }
  });

  test.runIf(python)("scans before finalisation, however the program ends", async () => {
    const endings: [string[], number, boolean][] = [
      [[...IGNORING_SIGINT, ...python("holders.py", "alone", "exit")], 3, false],
      [python("holders.py", "alone", "hide"), 0, false],
      [python("holders.py", "alone", "raise"), 1, true],
      [python("holders.py", "alone", "SIGINT"), 130, true],
    ];
    for (const [command, status, hasTraceback] of endings) {
      const outcome = record(command);
      const expected = hasTraceback ? { ...GLOBALS, "end(): local": 14 } : GLOBALS;
      expect([outcome.status, await megabytesHeld(outcome.profile)]).toEqual([status, expected]);
    }
  });

  test.runIf(python).each(EXIT_FUNCTIONS)("names the holders that atexit empties: %s", async (kind) => {
    const { profile, stdout } = recorded(python("exit_functions.py", kind));
    expect(stdout).toBe("2\nended!\n");
    expect(await megabytesHeld(profile)).toEqual({ "__main__.Figure.opened[].pixels": 3, "__main__.cache[]": 5 });
    expect(await sql(profile, "SELECT cause FROM scans ORDER BY scan")).toEqual([
      { cause: "before-atexit" },
      { cause: "exit" },
    ]);
    expect(await lostBytes(profile)).toBeLessThan(10_000);
  });

  test.runIf(python).each(["leak", "forget"])("loses what an atexit function loses: %s", async (kind) => {
    expect(await lostBytes(recorded(python("exit_functions.py", kind)).profile)).toBeGreaterThan(800_000);
  });

  test.runIf(python)("a child that is forked in an atexit function runs the rest of them", () => {
    const program = `import atexit, os
def fork():
    if os.fork():
        print(os.wait()[1])
atexit.register(os.write, 1, b"last\\n")
atexit.register(fork)`;
    // Some releases of 3.12 refuse the fork.
    const command = [findPython(version)!, "-S", "-u", "-c", program];
    expect(record(command).stdout).toBe(output(command));
  });

  test.runIf(python)("loses leaked blocks and references, and nothing that is kept in an odd way", async () => {
    const { profile } = recorded(python("leaks.py"));
    const rows = await top(profile, { by: "function" });
    const lost = (name: string): number => rows.find((row) => row.function === name).lostCount;
    // Old pointers, as in the interpreter's free lists, may keep a few.
    for (const name of ["lose_block", "lose_reference", "lose_after_use"]) expect(lost(name), name).toBeGreaterThan(35);
    expect(["keep_integer", "keep_packed", "keep_in_native_block", "keep_as_garbage"].map(lost)).toEqual([0, 0, 0, 0]);
  });
});

describe("Python 3.12", () => {
  const python = pythonCommand("3.12")!;

  test.runIf(python)("names holders on demand, while a thread is busy with the GIL", async () => {
    const profile = join(scratch(), "test.tidemark");
    const child = spawn(TIDEMARK, ["run", "--raw", "-o", profile, "--", ...python("holders.py", "wait")]);
    try {
      await once(child.stdout, "data");
      output([TIDEMARK, "scan", profile]);
      expect(await megabytesHeld(profile)).toEqual(RUNNING);
    } finally {
      child.kill("SIGTERM");
      await once(child, "exit");
    }
  });

  test.runIf(python).each(["malloc", "debug"])("names them with PYTHONMALLOC=%s", async (allocator) => {
    const { profile } = recorded(python("holders.py", "alone"), { env: { PYTHONMALLOC: allocator } });
    expect(await megabytesHeld(profile)).toEqual(GLOBALS);
    expect(await lostBytes(profile)).toBeLessThan(10_000);
  });

  test.runIf(python)("counts small objects by their arenas, or one by one", async () => {
    const program = "rows = [(i + 0.5, str(i)) for i in range(200_000)]";
    const { profile } = recorded([findPython("3.12")!, "-S", "-c", program], {
      flags: ["--trace", "heap,python-objects"],
    });
    // A tuple of 56 bytes, a float of 24 and a string of 47 or less. Their slots have 64, 32 and 48.
    expect((await megabytesHeld(profile, "custom"))["__main__.rows[][]"]).toBe(14);
    expect((await megabytesHeld(profile, "custom"))["__main__.rows[]"]).toBe(11);
    const arenas = Object.entries(await megabytesHeld(profile, "mmap")).filter(([holder]) =>
      holder.startsWith("__main__.rows[]"),
    );
    expect(Math.abs(arenas.reduce((total, [, megabytes]) => total + megabytes, 0) - 28.8)).toBeLessThan(2.5);
    expect(await lostBytes(profile)).toBeLessThan(10_000);
  });

  test.runIf(python)("a scan's own memory does not raise the high-water mark", async () => {
    const program = `import atexit, resource, time
rows = [[i] for i in range(2_000_000)]
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
atexit.register(time.sleep, 0.5)`;
    const { profile, stdout } = recorded([findPython("3.12")!, "-S", "-c", program], { flags: ["--scan"] });
    const [{ bytes }] = await sql(profile, "SELECT max(high_water_bytes) AS bytes FROM resident");
    expect(Math.abs(bytes - Number(stdout) * 1024)).toBeLessThan(2 * 2 ** 20);
  });

  test.runIf(python)("finds an address in an int, also in a small forked worker", async () => {
    const program = `import ctypes, os
calloc = ctypes.CDLL(None).calloc
calloc.restype = ctypes.c_void_p
if os.fork() == 0:
    kept = [calloc(1, 10_000) for _ in range(100)]
    os._exit(0)
os.wait()`;
    expect(await lostBytes(recorded([findPython("3.12")!, "-S", "-c", program]).profile)).toBeLessThan(10_000);
  });

  test.runIf(python)("a model's parameters are folded in the path that earlier collectors stored", async () => {
    const program = `from types import SimpleNamespace as Part
model = Part(_modules={0: Part(_parameters={0: bytes(5_000_000)})})`;
    const { profile } = recorded([findPython("3.12")!, "-S", "-c", program]);
    expect(await megabytesHeld(profile)).toEqual({ "__main__.model.parameters()": 5 });
  });

  test.runIf(python).each(["crash", "hang", "abort", "malloc"])(
    "survives a %s in an extension's tp_traverse",
    async (how) => {
      const extension = compile("tests/collectors/scan/python/programs/extension.c", ["-shared", "-fPIC"]);
      const { profile, stdout } = recorded(python("faulty.py", extension, how));
      expect([stdout, await sql(profile, "SELECT outcome FROM scans")]).toEqual(["done\n", [{ outcome: "complete" }]]);
      expect(await lostBytes(profile)).toBeLessThan(10_000);
      // After an abort, the scan starts again without Python's names.
      expect(await warningCodes(profile)).toEqual(how === "abort" ? ["python-names"] : []);
      if (how !== "abort") expect(await megabytesHeld(profile)).toEqual({ "__main__.kept[][]": 5 });
    },
  );
});
