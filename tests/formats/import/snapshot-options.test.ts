/** One run, as each option of torch.cuda.memory._record_memory_history leaves it in a snapshot. */
import { describe, expect, test } from "vitest";
import { needs, tidemarkJson } from "../../support/index.ts";
import { ask, imported, MiB, pickled } from "../files.ts";

const freed = (us: number, at: number, size: number): string =>
  ["requested", "completed"].map((step) => `event("free_${step}", ${us}, ${at} * MiB, ${size} * MiB)`).join(", ");

/** The pool holds 8, 0, 4, 6, 4, 5 and 4 MiB in turn. It reserves 20, 0 and 12. */
const HISTORY = `[
  event("segment_alloc", 0, 0, 20 * MiB, at(1)), event("alloc", 0, 0, 8 * MiB, at(1)), ${freed(10, 0, 8)},
  event("segment_free", 20, 0, 20 * MiB),
  event("segment_alloc", 30, 64 * MiB, 12 * MiB, at(2)), event("alloc", 30, 64 * MiB, 4 * MiB - 600, at(2)),
  event("alloc", 40, 68 * MiB, 2 * MiB, at(3)), ${freed(40, 68, 2)},
  event("alloc", 40, 69 * MiB, MiB, at(4)), event("annotate", 45, 69 * MiB, MiB), ${freed(50, 69, 1)}]`;
const STATE = `[{**segment(0, 64 * MiB, 12 * MiB, block(64 * MiB, 4 * MiB, frames=at(2)), block(68 * MiB, 8 * MiB, "inactive")),
  "frames": at(2)}]`;

const snapshot = (history: string) => imported(pickled(`dict(segments=${STATE}, device_traces=[${history}])`));
const skipping = (...actions: string[]): string =>
  `[each for each in ${HISTORY} if each["action"] not in ${JSON.stringify(actions)}]`;
const GAPS = "SELECT code, message FROM warnings WHERE code NOT IN ('import-tensors-only', 'import-began-late')";

describe.runIf(needs("python3"))("a memory snapshot", () => {
  test.each<[string, string, [pool: number, reserved: number], RegExp?]>([
    ["with every event", HISTORY, [8, 20]],
    ["without requests to free", skipping("free_requested"), [8, 20]],
    ["without completions", skipping("free_completed"), [8, 20]],
    ["without any free", skipping("free_requested", "free_completed"), [8, 20], /partial-history.*lacks frees/],
    ["without allocations", skipping("alloc"), [4, 20], /partial-history.*lacks allocations/],
    [
      "without any event of a block",
      skipping("alloc", "free_requested", "free_completed"),
      [4, 20],
      /lacks allocations/,
    ],
    ["without releases of segments", skipping("segment_free"), [8, 32], /partial-history.*lacks events of segments/],
    ["that wrapped before a request", `${HISTORY}[2:]`, [8, 20]],
    ["that wrapped before a completion", `${HISTORY}[3:]`, [6, 20]],
    ["that wrapped after the last allocation", `${HISTORY}[-2:]`, [5, 12]],
    ['of enabled="state"', `${HISTORY}[-1:]`, [4, 12], /no-history/],
    ["whose one event is an earlier snapshot", `[event("snapshot", 0, 0, 4 * MiB)]`, [4, 12], /no-history/],
  ])("%s has its peaks and its final state", async (_, history, peaks, warning = /^$/) => {
    const [found, atEnd, gaps] = await ask(
      await snapshot(history),
      `SELECT peak_bytes / ${MiB} FROM peaks ORDER BY space DESC`,
      `SELECT sum(bytes - freed_bytes) / ${MiB} FROM sites GROUP BY space ORDER BY space DESC`,
      GAPS,
    );
    expect(found!.flat()).toEqual(peaks);
    expect(atEnd!.flat()).toEqual([4, 12]);
    expect(gaps!.join()).toMatch(warning);
  });

  test('of context="state" has the stacks of what is live at the end', async () => {
    const profile = await snapshot(`[{**each, "frames": []} for each in ${HISTORY}]`);
    const live = (space: string) => tidemarkJson(["top", profile, "--space", space, "--sort", "leakedBytes"])[0];
    expect(live("pool")).toMatchObject({ function: "step", line: 2, leakedBytes: 4 * MiB });
    expect(live("device")).toMatchObject({ function: "step", line: 2, leakedBytes: 12 * MiB });
    expect(await ask(profile, GAPS)).toEqual([
      [["import-no-stacks", expect.stringContaining("3 of its 4 allocations")]],
    ]);
  });

  test("of pinned host memory has that space", async () => {
    const events = `[event("segment_alloc", 0, 0, 2 * MiB, at(8)), event("alloc", 0, 0, 2 * MiB, at(8)),
      event("segment_alloc", 1, 4 * MiB, MiB, at(9)), ${freed(2, 0, 2)}, event("segment_free", 3, 0, 2 * MiB)]`;
    const file = pickled(
      `dict(segments=[], device_traces=[[]], host_segments=[segment(-1, 4 * MiB, MiB)], host_traces=${events})`,
    );
    const { spaces } = tidemarkJson(["report", await imported(file)]);
    expect(Object.keys(spaces)).toEqual(["pinned"]);
    expect(spaces.pinned).toMatchObject({ peakBytes: 3 * MiB, leakedBytes: MiB, count: 2 });
  });

  test("of nothing but an earlier snapshot is refused", async () => {
    const file = pickled(`dict(segments=[], device_traces=[[event("snapshot", 0, 0, 0)]])`);
    await expect(imported(file)).rejects.toThrow("it holds no events");
  });
});
