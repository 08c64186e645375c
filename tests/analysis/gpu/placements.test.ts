import { expect, test } from "vitest";
import { loadPlacements } from "../../../src/viewer/datasets/placements.ts";
import { store } from "../../profile/stored.ts";
import { ask } from "../ask.ts";

test("each process and GPU gets its own blocks, in the order of their addresses", async () => {
  const blocks = [
    [1, 0, 900],
    [2, 0, 500],
    [1, 1, 700],
    [1, 0, 300],
  ];
  const profile = await store({
    processes: [
      { process_id: 1, start_ns: 20 },
      { process_id: 2, start_ns: 10 },
    ],
    gpu_allocations: blocks.map(([process_id, device, address]) => ({
      process_id,
      device,
      address,
      space: "device",
      bytes: 8,
    })),
  });
  const placements = await ask(profile, {}, (selection) => loadPlacements(selection, "device"));
  expect(placements.map(({ processId, device, columns }) => [processId, device, ...columns.address])).toEqual([
    [2, 0, 500],
    [1, 0, 300, 900],
    [1, 1, 700],
  ]);
});
