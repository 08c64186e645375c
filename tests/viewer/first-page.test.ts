import { expect, onTestFinished, test, vi } from "vitest";
import { AnswerCache } from "../../src/analysis/answer-cache.ts";
import { cachedAnswer } from "../../src/server/first-page.ts";
import { readState } from "../../src/viewer/state.ts";
import { scratch } from "../support/index.ts";

test("the first page's answers are kept while the profiles, the options and the question are the same", async () => {
  vi.stubEnv("TIDEMARK_CACHE", scratch());
  onTestFinished(() => void vi.unstubAllEnvs());
  let asked = 0;
  const answer = (fingerprints: (string | undefined)[], options = {}, state = "") => {
    const cache = AnswerCache.open(fingerprints, options);
    return cachedAnswer(cache, "findings", readState(state), async () => `${++asked}`);
  };
  expect([await answer(["a"]), await answer(["a"])]).toEqual(["1", "1"]);
  expect([await answer(["a"], { rank: 1 }), await answer(["a"], {}, "rank=1")]).toEqual(["2", "3"]);
  expect([await answer(["a"], {}, "at=5"), await answer(["a"], {}, "at=5")]).toEqual(["4", "5"]);
  expect([await answer(["b"]), await answer(["b", "a"]), await answer(["a"])]).toEqual(["6", "7", "1"]);
  expect([await answer([undefined, "a"]), await answer([undefined, "a"])]).toEqual(["8", "9"]);
});
