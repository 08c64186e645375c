import { writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { Demangler } from "../../src/symbols/demangler.ts";
import { isMangled, tidyName } from "../../src/symbols/names.ts";
import { needs, output, scratch } from "../support/index.ts";
import { build, identify, read } from "./support.ts";

const ADDRESS_COUNT = 5000;
const TEMPLATES = `#include <map>
#include <regex>
int main(int count, char** words) {
  std::map<std::string, int> seen;
  for (int at = 1; at < count; at++) seen[words[at]] += std::regex_search(words[at], std::regex(words[0]));
  return seen.size();
}`;

interface LlvmFrame {
  FunctionName: string;
  FileName: string;
  Line: number;
}

function spreadOverCode(path: string): number[] {
  const text = output(["readelf", "-SW", path]).match(/ \.text +\w+ +(\w+) \w+ (\w+)/)!;
  const [start, size] = [Number.parseInt(text[1]!, 16), Number.parseInt(text[2]!, 16)];
  return Array.from({ length: ADDRESS_COUNT }, (_, index) => start + Math.floor((size * index) / ADDRESS_COUNT));
}

async function expectAgreement(path: string): Promise<void> {
  const addresses = spreadOverCode(path);
  const input = addresses.map((address) => `0x${address.toString(16)}\n`).join("");
  const env = { DEBUGINFOD_URLS: undefined };
  const answers = output(["llvm-symbolizer", "--output-style=JSON", "--no-demangle", `--obj=${path}`], { input, env });
  const theirs: LlvmFrame[][] = answers
    .trim()
    .split("\n")
    .map((answer) => JSON.parse(answer).Symbol);
  const { frames, warnings } = await read(identify(path), addresses);

  const place = (file: string | null, line: number | null) => (line ? `${basename(file!)}:${line}` : "?");
  expect(frames.map((stack) => stack.map(({ file, line }) => place(file, line)).join(" < "))).toEqual(
    theirs.map((stack) => stack.map(({ FileName, Line }) => place(FileName, Line)).join(" < ")),
  );
  // Inlined functions only: an outermost one may have aliases. Unmangled names gain their scopes here.
  const demangler = new Demangler(new AbortController().signal);
  await demangler.learn(theirs.flat().map(({ FunctionName }) => FunctionName));
  const otherNames = theirs.flatMap((stack, index) =>
    stack.slice(0, -1).flatMap(({ FunctionName }, depth) => {
      const ours = frames[index]![depth]!.function;
      const agrees = isMangled(FunctionName)
        ? ours === tidyName(demangler.demangled(FunctionName))
        : ours.endsWith(tidyName(FunctionName).replace(/^__GI_/, ""));
      return agrees ? [] : `${ours} is not ${FunctionName}`;
    }),
  );
  expect(otherNames).toEqual([]);
  expect(frames.filter((stack) => stack.length > 1).length).toBeGreaterThan(ADDRESS_COUNT / 20);
  expect(warnings).toEqual([]);
}

const hasLlvm = needs("llvm-symbolizer", "llvm");

test.runIf(hasLlvm && needs("clang")).each(["g++", "clang++"])("optimised templates from %s", async (compiler) => {
  const source = join(scratch(), "templates.cpp");
  writeFileSync(source, TEMPLATES);
  await expectAgreement(build(compiler, source, ["-O1"]));
});

const libc = output(["gcc", "-print-file-name=libc.so.6"]).trim();
const id = identify(libc).buildId ?? "";
const hasLibcDebug = needs(`/usr/lib/debug/.build-id/${id.slice(0, 2)}/${id.slice(2)}.debug`, "libc6-dbg");

test.runIf(hasLlvm && hasLibcDebug)("the C library", () => expectAgreement(libc));
