import { expect, test } from "vitest";
import { compile, needs, record, tidemarkJson } from "../support/index.ts";
import { card, legendOf, open, rowsOf, turnTo, view } from "./support.ts";

test.runIf(needs("chromium-headless-shell"))(
  "the viewer opens on resident memory where it differs, and has its ledger",
  async () => {
    const { profile } = record([compile("tests/analysis/resident.c", ["-fno-builtin"]), "kept"]);
    const page = await open(await view(profile));
    expect(await page.getByRole("button", { name: "resident", pressed: true }).count()).toBe(1);
    const [largest] = await rowsOf(page, "Largest lines");
    expect(largest!.Line).toMatch(/^fill /);
    expect(largest).not.toHaveProperty("Allocations");
    expect(await page.locator(".peak-label").first().textContent()).toMatch(/^~\S+ MiB at the process's peak$/);
    // Only a sample of the small blocks' pages is looked up.
    expect((await legendOf(page, "Resident memory"))["Freed but kept"]).toMatch(/^~\d/);
    const peaks = await card(page, "Spaces").locator("tbody td:nth-child(3)").allTextContents();
    expect([peaks[0], peaks.at(-1)]).toEqual([expect.stringMatching(/^\d/), expect.stringMatching(/^~\d/)]);

    await turnTo(page, "Resident memory");
    const { parts } = tidemarkJson(["report", profile]).resident;
    expect(await rowsOf(page, "Resident memory")).toContainEqual(
      expect.objectContaining({ Part: "Freed but kept", Size: parts.keptBytes }),
    );
    expect(await page.getByRole("img", { name: "Resident memory over time" }).count()).toBe(1);
    expect(await legendOf(page, "Resident memory over time")).toMatchObject({
      "Freed but kept": expect.stringMatching(/^~\d/),
      "Code and files": expect.stringMatching(/^\d/),
    });
  },
);
