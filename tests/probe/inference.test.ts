// The probe's experiments, against simulated allocators and against calls that were recorded on an H200.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { POLICIES, type Rules, rulesOf } from "../../src/allocator-model/model.ts";
import type { Driver } from "../../src/probe/driver.ts";
import { policiesBehind } from "../../src/probe/policies.ts";
import { probe } from "../../src/probe/probe.ts";
import { check } from "../../src/probe/traces.ts";
import { ROOT } from "../support/index.ts";
import { CONTEXT_BYTES, callsOf, cardWith, following, HOPPER, HOPPER_SIZES, KiB, listAllocator, MiB } from "./cards.ts";

const EXACT = { calls: 2000, exact: 2000 };
const inspect = (card: Driver, limitMs = Number.POSITIVE_INFINITY) => probe(card, () => {}, limitMs);

const SHAPES: Record<string, Partial<Rules>> = {
  "an H200's rules": {},
  "size classes": { sizeClasses: [KiB, 4 * KiB, 16 * KiB, 64 * KiB, 256 * KiB, MiB], largestPooledBytes: MiB },
  "first fit": { fit: "first", ties: "lowest", poolChoice: "oldest" },
  "next fit": { fit: "next", ties: "lowest", poolChoice: "newest" },
  "worst fit": { fit: "worst", ties: "newest" },
  "the latest hole": { fit: "latest", ties: "lowest" },
  "the fullest pool": { poolChoice: "fullest", ties: "lowest" },
  "no coalescing": { coalesces: false },
  "no splitting": { splits: false, poolChoice: "emptiest" },
  "only the newest pool": { grows: "when-newest-is-full", poolChoice: "newest" },
  "a spare pool": { emptyPoolsKept: 1, largeRoundingBytes: 64 * KiB },
  "pools that stay": { emptyPoolsKept: "all", granularityBytes: 4 * KiB, poolBytes: 8 * MiB },
};

describe("the probe", () => {
  test.each(Object.keys(SHAPES))("finds %s", async (name) => {
    const rules = { ...HOPPER, ...SHAPES[name] };
    const model = await inspect(cardWith(() => following(rules)));
    expect(model.device).toEqual({ ...rules, check: EXACT });
    expect(model.pinned).toMatchObject(rules);
    expect(model).toMatchObject({ contextBytes: CONTEXT_BYTES, disturbed: false });
    expect(model.bytesPerSecond).toMatchObject({ h2dPinned: 50e9, d2hPageable: 5e9 });
  });

  test("finds the rules of an allocator that was written apart from its own simulator", async () => {
    const sizeClasses = [KiB, 32 * KiB, 512 * KiB];
    const { device } = await inspect(cardWith(() => listAllocator(sizeClasses, (starts) => starts[0])));
    expect(device).toMatchObject({ poolBytes: MiB, granularityBytes: 256, sizeClasses, largeRoundingBytes: 128 * KiB });
    expect(device).toMatchObject({ fit: "first", poolChoice: "oldest", coalesces: true, check: EXACT });
  });

  test("finds slabs, and leaves unknown what they never show", async () => {
    const sizeClasses = [512, 4 * KiB, 64 * KiB];
    const slabs = { ...HOPPER, sizeClasses, largestPooledBytes: 64 * KiB, largeRoundingBytes: 64 * KiB };
    const { device } = await inspect(cardWith(() => following({ ...slabs, roundsToClass: true, coalesces: false })));
    expect(device).toMatchObject({ sizeClasses, roundsToClass: true, splits: "unknown", check: EXACT });
  });

  test("marks a policy that it does not know as unknown, and still gives the sizes", async () => {
    const { device } = await inspect(
      cardWith(() => listAllocator([512 * KiB], (starts) => starts[starts.length >> 1])),
    );
    expect(device).toMatchObject({ poolBytes: MiB, largestPooledBytes: 512 * KiB });
    for (const name of Object.keys(POLICIES)) expect(device).toHaveProperty(name, "unknown");
  });

  test("first fills the room that a new context has in its pools", async () => {
    const used = () => {
      const allocator = following(HOPPER);
      allocator.allocate(2 * MiB - 100 * KiB);
      return allocator;
    };
    expect((await inspect(cardWith(used))).device).toEqual({ ...HOPPER, check: EXACT });
  });

  test.each([30, 31, 2000, 2001])(
    "says that another process grew at reading %i, and is still right",
    async (moment) => {
      let readings = 0;
      const model = await inspect(
        cardWith(
          () => following(HOPPER),
          () => (++readings > moment ? 6 * MiB : 0),
        ),
      );
      expect(model).toMatchObject({ disturbed: true, contextBytes: "unknown", device: { ...HOPPER, check: EXACT } });
    },
  );

  test("guesses nothing on a card that is never left alone, or when time is up", async () => {
    let readings = 0;
    const restless = await inspect(
      cardWith(
        () => following(HOPPER),
        () => (readings++ % 7) * 2 * MiB,
      ),
    );
    expect(restless.disturbed).toBe(true);
    expect(restless.pinned).toMatchObject(HOPPER);
    const late = await inspect(
      cardWith(() => following(HOPPER)),
      -1,
    );
    for (const { device } of [restless, late]) expect(new Set(Object.values(device))).toEqual(new Set(["unknown"]));
  });
});

describe("on calls recorded on an H200", () => {
  const recorded = JSON.parse(
    gunzipSync(readFileSync(join(ROOT, "tests/probe/fixtures/h200-calls.json.gz"))).toString(),
  );

  test.each([
    ["device", 2 * MiB, 10_000],
    ["pinned", 4 * KiB, 1500],
  ])("the policies that a few show for %s memory predict many others", (space, largeRoundingBytes, calls) => {
    const sizes = { ...HOPPER_SIZES, largeRoundingBytes };
    const found = { ...sizes, ...policiesBehind(recorded[space].training.map(callsOf), sizes) };
    expect(found).toEqual({ ...HOPPER, largeRoundingBytes });
    expect(check(rulesOf(found)!, callsOf(recorded[space].unseen))).toEqual({ calls, exact: calls });
  });

  test("a wrong policy fails that check", () => {
    expect(check({ ...HOPPER, fit: "first" }, callsOf(recorded.device.unseen)).exact).toBeLessThan(9000);
  });
});
