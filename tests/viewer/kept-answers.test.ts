import { appendFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { KeptAnswers } from "../../src/server/kept-answers.ts";
import { readState } from "../../src/viewer/state.ts";
import { scratch } from "../support/index.ts";

test("the first page's answers are kept while the profile, the options and the question are the same", async () => {
  const [profile, cache] = [scratch(), scratch()];
  let asked = 0;
  const answer = (options = {}, state = "") =>
    KeptAnswers.open(profile, options, () => cache)?.obtain("findings", readState(state), async () => `${++asked}`);
  expect(answer()).toBeUndefined();
  writeFileSync(join(profile, "rows"), Buffer.alloc(4 << 20));
  expect([await answer(), await answer()]).toEqual(["1", "1"]);
  expect([await answer({ rank: 1 }), await answer({}, "rank=1"), await answer()]).toEqual(["2", "3", "1"]);
  expect([await answer({}, "at=5"), await answer({}, "at=5")]).toEqual(["4", "5"]);
  appendFileSync(join(profile, "rows"), "more");
  expect([await answer(), await answer()]).toEqual(["6", "6"]);
  for (const name of readdirSync(join(cache, "answers"))) writeFileSync(join(cache, "answers", name), "[[");
  expect(await answer()).toBe("7");

  const models = scratch();
  vi.stubEnv("TIDEMARK_MODELS", models);
  onTestFinished(() => void vi.unstubAllEnvs());
  const before = await answer();
  writeFileSync(join(models, "card.json"), "{}");
  expect(Number(await answer())).toBe(Number(before) + 1);
});

test("they are private, and take a bounded room", async () => {
  const [profile, cache] = [scratch(), scratch()];
  writeFileSync(join(profile, "rows"), Buffer.alloc(4 << 20));
  for (let rank = 0; rank < 25; rank++) {
    const kept = KeptAnswers.open(profile, { rank }, () => cache)!;
    for (const limit of [1, 2, 3])
      await kept.obtain("findings", readState(`limit=${limit}`), async () => "7".repeat(4e5));
  }
  const home = join(cache, "answers");
  const files = readdirSync(home).map((name) => statSync(join(home, name)));
  expect(files).toHaveLength(21);
  expect(Math.max(...files.map(({ size }) => size))).toBeLessThan(1 << 20);
  expect([statSync(home), ...files].filter(({ mode }) => mode & 0o077)).toEqual([]);
});
