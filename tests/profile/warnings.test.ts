import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { WARNING_CODES } from "../../src/warning-codes.ts";
import { ask } from "../analysis/ask.ts";
import { store } from "./stored.ts";

test("each code that a collector gives is described", () => {
  const names = readdirSync("collectors", { recursive: true, encoding: "utf8" }).filter((name) =>
    /\.(cpp|h)$/.test(name),
  );
  const source = names.map((name) => readFileSync(`collectors/${name}`, "utf8"));
  const codes = [...source.join().matchAll(/\bnotice\(\s*"([a-z-]+)"/g)].map(([, code]) => code);
  expect(codes).toContain("cuda-untraced");
  expect(WARNING_CODES).toEqual(expect.arrayContaining(codes));
});

test("an older profile's warnings get their subject from the message", async () => {
  const old = [
    ["binary-changed", "/opt/my app/a.so was rebuilt or replaced after it was loaded", "/opt/my app/a.so"],
    ["debug-file-mismatch", "/b.so has no source lines: its debug file /b.debug cannot be read (EACCES)", "/b.so"],
    ["names-mangled", "kernels' names are left mangled: no c++filt", null],
    ["static-executable", "/sbin/ldconfig is statically linked, so nothing was seen", "/sbin/ldconfig"],
    ["unfollowed-child", "not recorded: echo it no longer exists", null],
  ] as const;
  const profile = await store({ warnings: old.map(([code, message]) => ({ code, message })) });
  const rows = await ask(profile, {}, ({ database }) => database.rows("SELECT subject FROM warnings ORDER BY code"));
  expect(rows.map(({ subject }) => subject)).toEqual(old.map(([, , subject]) => subject));
});
