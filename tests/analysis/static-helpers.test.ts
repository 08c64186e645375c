import { describe, expect, test } from "vitest";
import { type Rows, store } from "../profile/stored.ts";
import { compileText, execute, record, tidemark, tidemarkJson } from "../support/index.ts";

const LDCONFIG = "/sbin/ldconfig";
const isStatic = /statically|not a dynamic/.test(Object.values(execute(["ldd", LDCONFIG])).join());
const minorOf = (profile: string) =>
  tidemarkJson(["report", profile])
    .warnings.filter(({ code }: { code: string }) => code === "static-executable")
    .map(({ minor }: { minor?: true }) => minor ?? false);

test.runIf(isStatic)("a static tool that the program starts is only in JSON and the verbose report", () => {
  const source = `#include <stdlib.h>\nint main() { return system("${LDCONFIG} -p >/dev/null"); }`;
  const { profile } = record([compileText("starter.c", source)]);
  expect(minorOf(profile)).toEqual([true]);
  const says = (...words: string[]) => /statically/.test(Object.values(tidemark([...words, profile])).join());
  expect([says("report"), says("top"), says("report", "--verbose")]).toEqual([false, false, true]);
});

describe("a static program is still warned of", () => {
  const MiB = 1 << 20;
  const profileOf = ({ path = LDCONFIG, command = "app", ending = "exit", bytes = MiB, ns = 1e6 }, more: Rows = {}) =>
    store({
      runs: [{ host: "h", pid: 1, command, end_ns: 9e9 }],
      processes: [{ process_id: 1, host: "h", pid: 1, ending, end_ns: 9e9 }],
      warnings: [{ process_id: 1, code: "static-executable", message: "in any words", subject: path }],
      resident: [
        { host: "h", pid: 1, time_ns: 5, high_water_bytes: 900 * MiB },
        ...[0, ns].map((time_ns) => ({ host: "h", pid: 2, time_ns, high_water_bytes: bytes })),
      ],
      ...more,
    });

  test("but not a brief and small one beside a large program", async () => {
    expect(minorOf(await profileOf({}))).toEqual([true]);
  });

  test("nor in an older profile, which names the tool only in the message", async () => {
    const warnings = [{ process_id: 1, code: "static-executable", message: `${LDCONFIG} is statically linked, so` }];
    expect(minorOf(await profileOf({}, { warnings }))).toEqual([true]);
  });

  test.each([
    ["is the user's own", { path: "/home/me/solver" }, {}],
    ["is named in the command", { command: "mpirun ldconfig" }, {}],
    ["replaces the program", { ending: "exec" }, {}],
    ["held much", { bytes: 100 * MiB }, {}],
    ["ran long", { ns: 3e9 }, {}],
    ["was not watched", {}, { runs: [], resident: [] }],
  ])("if it %s", async (_, changes, more) => {
    expect(minorOf(await profileOf(changes, more))).toEqual([false]);
  });
});
