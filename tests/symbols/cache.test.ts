// Symbols that come from the cache are those that would be read now.
import { readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { output, scratch } from "../support/index.ts";
import { asOffsets, build, identify, PLAIN_STACKS, probedAddresses, read, stacks } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

test("the cache takes new addresses, and follows a debug file that comes and goes", async () => {
  const cache = scratch();
  vi.stubEnv("TIDEMARK_CACHE", cache);
  const program = build("gcc", "plain.c", ["-Wl,--build-id"]);
  const addresses = probedAddresses(program);
  output(["objcopy", "--only-keep-debug", program, `${program}.away`]);
  output(["strip", program]);
  // Small files are not cached.
  output(["truncate", "--size=2M", program]);
  const module = identify(program);
  expect(stacks(await read(module, addresses))).toEqual(asOffsets(program, addresses));

  renameSync(`${program}.away`, `${program}.debug`);
  const first = await read(module, addresses.slice(1));
  const all = await read(module, addresses);
  expect([stacks(first), stacks(all)]).toEqual([PLAIN_STACKS.slice(1), PLAIN_STACKS]);
  expect(all.variables).toEqual(first.variables);
  expect(await read(module, addresses)).toEqual(all);
  expect(readdirSync(join(cache, "symbols"))).toHaveLength(2);

  renameSync(`${program}.debug`, `${program}.away`);
  expect(stacks(await read(module, addresses))).toEqual(asOffsets(program, addresses));
});
