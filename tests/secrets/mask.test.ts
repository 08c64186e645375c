import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { cppHeader } from "../../src/capture/cpp-header.ts";
import { maskCommand, maskSecrets } from "../../src/secrets/mask.ts";
import { quoted } from "../../src/shell.ts";
import { compile, output, ROOT, scratch } from "../support/index.ts";
import { CUT_EXAMPLES, EXAMPLES, masked, typed } from "./examples.ts";

let printer: string;
beforeAll(() => {
  const folder = scratch();
  writeFileSync(join(folder, "records.h"), cppHeader());
  const sources = ["secrets", "capture"].map((name) => `${ROOT}/collectors/core/${name}.cpp`);
  const flags = ["-std=c++17", "-O0", "-fsanitize=address", `-I${ROOT}/collectors`, `-I${folder}`];
  printer = compile("tests/secrets/print-masked.cpp", [...flags, ...sources]);
});

function inCpp(texts: string[], cut: boolean) {
  const input = texts.map((text) => `${cut ? "+" : "-"}${text}\x01`).join("");
  return output([printer], { input }).split("\x01").slice(0, -1);
}
const inTypeScript = (texts: string[], cut: boolean) => texts.map((text) => maskSecrets(text, cut));
const whole = EXAMPLES.map((words) => `${words.join("\0")}\0`);
const cutOff = CUT_EXAMPLES.map((words) => words.join("\0"));

test.each([
  ["C++", inCpp],
  ["TypeScript", inTypeScript],
])("%s masks the examples, and leaves what is masked as it is", (_, mask) => {
  for (const [texts, cut] of [[whole, false] as const, [cutOff, true] as const]) {
    expect(mask(texts.map(typed), cut)).toEqual(texts.map(masked));
    expect(mask(texts.map(masked), cut)).toEqual(texts.map(masked));
  }
});

test("a stored command is masked word by word", () => {
  for (const [examples, end] of [[EXAMPLES, ""] as const, [CUT_EXAMPLES, "…"] as const]) {
    const stored = (form: typeof typed) => examples.map((words) => words.map(form).map(quoted).join(" ") + end);
    expect(stored(typed).map(maskCommand)).toEqual(stored(masked));
  }
});

test("the two agree on pieces of the examples, joined at random", () => {
  let state = 1;
  const below = (limit: number) => {
    state = (state * 48271) % 2147483647;
    return state % limit;
  };
  const piece = () => {
    const text = typed(whole[below(whole.length)]!);
    const start = below(text.length);
    return text.slice(start, start + below(40));
  };
  const texts = Array.from({ length: 3000 }, () => piece() + piece() + piece() + piece());
  for (const cut of [false, true]) expect(inCpp(texts, cut)).toEqual(inTypeScript(texts, cut));
});
