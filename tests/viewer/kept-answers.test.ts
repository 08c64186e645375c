import { appendFileSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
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
});
