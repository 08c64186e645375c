// service.cpp holds 8 shards of 16 MiB, and has two spikes that are far briefer than a step of the history.
import type { Locator, Page } from "playwright-core";
import { beforeAll, describe, expect, test } from "vitest";
import { formatBytes } from "../../src/analysis/units.ts";
import { scenario } from "../analysis/scenario.ts";
import { store } from "../profile/stored.ts";
import { compile, needs, record, tidemarkJson } from "../support/index.ts";
import { settled } from "./browser.ts";
import { card, cutOff, drag, legendOf, open, rowsOf, saved, stateOf, turnTo, view } from "./support.ts";

const MiB = 2 ** 20;
const CHART = "heap over time";

const cutEnds = (name: Locator): Promise<{ start: boolean; end: boolean }> =>
  name.evaluate((box) => {
    const [outer, text] = [box, box.firstElementChild].map((element) => element.getBoundingClientRect());
    return { start: text.left < outer.left - 1, end: text.right > outer.right + 1 };
  });

let url: string;
/** When each spike began, as a share of the run. */
let spikes: Record<"small" | "peak", number>;
let refusedNs: number;

beforeAll(async () => {
  const { profile } = record([compile("tests/viewer/service.cpp")]);
  url = await view(profile);
  const shareOf = (bytes: number) =>
    `max((b.start_ns - p.start_ns) / (p.end_ns - p.start_ns)) FILTER (bytes = ${bytes})`;
  const sql = `SELECT ${shareOf(96 * MiB)} AS small, ${shareOf(200 * MiB)} AS peak FROM blocks b, processes p`;
  [spikes] = tidemarkJson(["query", profile, sql]);
  [{ refusedNs }] = tidemarkJson([
    "query",
    profile,
    'SELECT first_ns - start_ns AS "refusedNs" FROM failures, processes',
  ]);
});

const named = (rows, column: string, name = "Line") => rows.map((row) => [row[name].split(" ")[0], row[column]]);

async function clickChart(page: Page, chart: string, across: number, down: number): Promise<void> {
  const { x, y, width, height } = (await page.getByRole("img", { name: chart }).boundingBox())!;
  await page.mouse.click(x + across * width, y + down * height);
  await page.mouse.move(0, 0);
  await settled(page);
}

async function expectLegendAsTable(page: Page, column: string): Promise<void> {
  await page.mouse.move(0, 0);
  const rows = await rowsOf(page, "Largest lines");
  const legend = await legendOf(page, CHART);
  const inTable = (line: string) => formatBytes(Number(rows.find((row) => row.Line === line)?.[column] ?? 0));
  const lines = Object.keys(legend).filter((label) => label.includes(".cpp:"));
  expect(lines.length).toBeGreaterThan(2);
  expect(lines.map((line) => [line, legend[line]])).toEqual(lines.map((line) => [line, inTable(line)]));
}

async function search(page: Page, text: string): Promise<void> {
  await page.getByRole("searchbox").fill(text);
  await page.waitForURL((address) => (stateOf({ url: () => address.href }).search ?? "") === text);
  await settled(page);
}

describe.each([
  ["chromium", needs("chromium-headless-shell")],
  ["firefox", needs("firefox-esr")],
] as const)("the way from the chart to the cause, in %s", (browser, isInstalled) => {
  test.runIf(isInstalled)("the peak's marker leads to the peak's line, its source and its block", async () => {
    const page = await open(url, { browser });
    await expectLegendAsTable(page, "At the peak");
    await page.locator("circle.peak").click();
    expect(stateOf(page).at).toBe("peak");
    await expectLegendAsTable(page, "Live");
    expect(named(await rowsOf(page, "Largest lines"), "Live").slice(0, 2)).toEqual([
      ["search::merge_segments", 200 * MiB],
      ["search::load_shard", 128 * MiB],
    ]);
    await card(page, CHART).getByRole("link", { name: "merge_segments" }).click();
    await page.locator(".line.chosen .margin.own").waitFor();
    expect(await page.locator(".line.chosen").textContent()).toMatch(/^200 MiB.*malloc\(200 \* kMiB\)/);
    await turnTo(page, "Blocks");
    expect((await rowsOf(page, "Largest blocks")).map(({ Size }) => Size)).toEqual([
      200 * MiB,
      ...Array(8).fill(16 * MiB),
    ]);
    expect(await card(page, "heap block").locator(".stack .name").allTextContents()).toEqual([
      "search::merge_segments",
      "main",
    ]);
    expect(await cutOff(page)).toEqual([]);
  });

  test.runIf(isInstalled)("a drag around a spike opens on what was held at its top", async () => {
    const page = await open(`${url}#page=timeline`, { browser });
    await drag(page, CHART, spikes.small - 0.06, (spikes.small + spikes.peak) / 2);
    const rows = await rowsOf(page, "Largest lines");
    expect(named(rows, "At its highest").slice(0, 2)).toEqual([
      ["search::load_shard", 128 * MiB],
      ["search::rebuild_index", 96 * MiB],
    ]);
    await expectLegendAsTable(page, "At its highest");
    await turnTo(page, "Flame graph");
    expect(await page.locator(".flames text").allTextContents()).toContain("search::rebuild_index96.0 MiB");
    // The temporary that allocates most is still to be had.
    await page.getByRole("combobox", { name: "Metric" }).selectOption("Allocated");
    await page.locator(".flames text", { hasText: "format_reply" }).waitFor();
  });
});

describe.runIf(needs("chromium-headless-shell"))("in Chromium", () => {
  test("the legend and the table agree at any moment, and a click beside a spike chooses the spike", async () => {
    const page = await open(`${url}#page=timeline`);
    for (const share of [0.03, 0.07, 0.45, 0.8, spikes.small + 0.003]) {
      await clickChart(page, CHART, share, 0.9);
      await expectLegendAsTable(page, "Live");
    }
    expect(await legendOf(page, CHART)).toMatchObject({
      "search::rebuild_index service.cpp:22": "96.0 MiB",
      Total: "224 MiB",
    });
  });

  test("a name that does not fit in the legend loses its namespace, and not its end", async () => {
    const page = await open(url);
    const name = card(page, CHART).locator(".name", { hasText: "search::merge_segments" });
    expect(await cutEnds(name)).toEqual({ start: true, end: false });
  });

  test("so does a Python method", async () => {
    const stack = "ImageClassifier.validation_step /u/lightning_resnet.py:10";
    const page = await open(await view(await scenario([{ blocks: [{ stack, size: MiB }] }])));
    const name = card(page, CHART).locator(".name", { hasText: "validation_step" });
    expect(await cutEnds(name)).toEqual({ start: true, end: false });
  });

  test("a program that was not judged is not said to be fine", async () => {
    const blocks = [{ stack: "publish @/usr/sbin/broker", size: MiB, count: 20 }];
    const page = await open(await view(await scenario([{ blocks }])));
    const text = await card(page, "Findings").textContent();
    expect(text).toContain("Installed code is not judged. To judge it: --user-code broker");
    expect(text).not.toContain("Nothing stands out");
  });

  test("an interval around a spike of small blocks says that its lines are unknown", async () => {
    const heap = { process_id: 1, space: "heap" };
    const level = (ms: number, high: number) => ({
      ...heap,
      time_ns: ms * 1e6,
      live_bytes: MiB,
      high_bytes: high * MiB,
    });
    const profile = await store({
      processes: [{ process_id: 1, end_ns: 100e6, ending: "exit", resolution_ns: 10e6 }],
      peaks: [{ ...heap, peak_bytes: 9 * MiB, peak_ns: 85e6 }],
      sites: [{ ...heap, count: 1, bytes: MiB, at_peak_bytes: 9 * MiB }],
      site_history: [{ process_id: 1, time_ns: 10e6, count: 1, bytes: MiB }],
      levels: [level(10, 1), level(30, 1), level(40, 5), level(80, 1), level(90, 9)],
    });
    const page = await open(`${await view(profile)}#from=20000000&to=60000000`);
    expect(await card(page, "Largest lines").textContent()).toMatch(/A spike reached 5.00 MiB.*a moment with 1.00 MiB/);
  });

  test("each block has a band, which leads to its stack, and the chart tells where logging stopped", async () => {
    const page = await open(`${url}#page=timeline`);
    await page.getByRole("combobox", { name: "Stack by" }).selectOption("by block");
    await page.locator(".bands path").first().waitFor({ state: "attached" });
    const bands = JSON.parse(await saved(page, "Blocks of heap", "JSON"));
    expect(bands.filter(({ bytes }) => bytes >= 16 * MiB).map(({ bytes }) => bytes / MiB)).toEqual([
      ...Array(8).fill(16),
      96,
      200,
    ]);
    const addresses = new Set<string | null>();
    for (const down of [0.7, 0.8, 0.95]) {
      await clickChart(page, "Blocks of heap", (spikes.small + spikes.peak) / 2, down);
      expect(await card(page, "heap block").locator(".stack .name").allTextContents()).toEqual([
        "search::load_shard",
        "main",
      ]);
      addresses.add(await card(page, "heap block").locator("dd").last().textContent());
    }
    expect(addresses.size).toBe(3);
    // Only the first 256 of the 400 chunks are logged.
    expect(await card(page, "Blocks of heap").textContent()).toMatch(/ of 266.*all were logged/);
  });

  test("charts mark the refusal, and its label chooses its moment", async () => {
    const page = await open(`${url}#page=timeline`);
    expect(await page.locator(".time-bar .refusal").count()).toBe(1);
    await card(page, CHART).locator(".refusal text", { hasText: "refused 1.00 PiB" }).click();
    expect(Number(stateOf(page).at)).toBe(refusedNs);
    await expectLegendAsTable(page, "Live");
    // The first shard is freed in the same step, just after it.
    expect((await legendOf(page, CHART))["search::load_shard service.cpp:21"]).toBe("128 MiB");
  });

  test("a search finds the names that are shown, reveals them however small, and lasts across pages", async () => {
    const page = await open(`${url}#page=flame`);
    await search(page, "map");
    expect(await page.getByRole("status").textContent()).toMatch(/^No function here matches/);
    await search(page, "search::Cache::put");
    expect(await page.getByRole("status").textContent()).toMatch(/^1 function matches.*put 100 B/);
    const match = page.locator('.flames path[style*="--match"]');
    expect((await match.boundingBox())!.width).toBeGreaterThan(4);
    await turnTo(page, "Call tree");
    expect(await page.locator("tr.matched .name").allTextContents()).toEqual(["search::Cache<int, string>::put"]);
    await page.getByRole("button", { name: "Inverted" }).click();
    await search(page, "parse_list");
    expect(await page.locator("tr.matched").count()).toBeGreaterThan(1);
    await turnTo(page, "Source");
    expect(named(await rowsOf(page, "Functions"), "At the peak", "Function")).toEqual([["search::parse_list", 4 * 20]]);
    await turnTo(page, "Flame graph");
    await search(page, "__libc_start");
    await page.getByRole("link", { name: /in hidden frames/ }).click();
    await page
      .getByRole("status")
      .filter({ hasText: /^\d functions? match/ })
      .waitFor();
  });

  test("callers and callees count each stack once, also through recursion", async () => {
    const page = await open(`${url}#page=callers&metric=count`);
    await card(page, "Functions").getByRole("link", { name: "parse_value" }).click();
    await card(page, "search::parse_value").waitFor();
    const sideOf = async (title: string) => named(await rowsOf(page, title), "Inclusive", "Function");
    expect(await sideOf("Callers")).toEqual([
      ["main", 9],
      ["search::parse_list", 7],
    ]);
    expect(await sideOf("Callees")).toEqual([["search::parse_list", 8]]);
    await card(page, "Callers").getByRole("link", { name: "main" }).click();
    await card(page, "main").waitFor();
    expect((await sideOf("Callees"))[0]).toEqual(["search::serve", 1600]);
  });

  test("a call graph that does not fit opens on the function that holds most", async () => {
    const page = await open(url);
    await page.setViewportSize({ width: 1280, height: 400 });
    await page.goto(`${url}#page=graph&metric=bytes`);
    await page.locator(".graph").waitFor();
    await settled(page);
    const box = card(page, "Call graph").locator(".scrolls");
    const [shown, largest] = [
      await box.boundingBox(),
      await box.locator("a", { hasText: "format_reply" }).boundingBox(),
    ];
    expect(await box.evaluate(({ scrollTop }) => scrollTop)).toBeGreaterThan(0);
    expect(largest!.y).toBeGreaterThan(shown!.y);
    expect(largest!.y + largest!.height).toBeLessThan(shown!.y + shown!.height);
  });

  test("recursion is folded", async () => {
    const page = await open(`${url}#page=tree&metric=count`);
    const countsUnder = async (fold: string) => {
      await page.getByRole("combobox", { name: "Recursion" }).selectOption(fold);
      await settled(page);
      const calls = JSON.parse(await saved(page, "Call tree", "JSON"));
      return ["descend", "parse_value"].map((name) =>
        calls.filter((call) => call.function.includes(name)).map(({ self }) => self),
      );
    };
    expect(await countsUnder("Show recursion")).toEqual([Array(10).fill(1), Array(5).fill(1)]);
    expect(await countsUnder("Fold direct recursion")).toEqual([[10], Array(5).fill(1)]);
    expect(await countsUnder("Fold all recursion")).toEqual([[10], [5]]);
  });

  test("a finding's badge covers no source, and pages without data are put away", async () => {
    const page = await open(url);
    expect(await cutOff(page)).toEqual([]);
    expect(await page.locator("nav a:visible").allTextContents()).not.toContain("Transfers");
    await page.locator(".finding", { hasText: "out-of-memory" }).locator(".place").click();
    const [badge, code] = [
      await page.locator(".line.chosen .note").boundingBox(),
      await page.locator(".line.chosen code").boundingBox(),
    ];
    expect(badge!.y).toBeGreaterThanOrEqual(code!.y + code!.height);
  });
});
