import { vi } from "vitest";
import { Symbolizer } from "../../../src/symbols/module-symbols.ts";
import { gpuProfile, recordingOf } from "../cuda/fixtures.ts";
import type { ScenarioName } from "../cuda/scenarios.ts";

/** A scenario's profile and what its program printed. The reader of pools looks at symbols, so it gets the recorded ones. */
export async function recorded(name: ScenarioName) {
  const { frames, stdout } = recordingOf(name);
  const symbols = vi.spyOn(Symbolizer.prototype, "read").mockImplementation(async (_, offsets) => {
    // Scrubbing changed the modules' ids, so each is known by its addresses.
    const modules = [...new Set(frames.map(({ module_id }) => module_id))];
    const module = modules
      .map((id) => frames.filter(({ module_id }) => module_id === id))
      .find((own) => offsets.every((offset) => own.some(({ address }) => address === offset)));
    const at = (offset: number) => module!.filter(({ address }) => address === offset);
    return {
      frames: offsets.map((offset) =>
        at(offset).map(({ function: name, file, line }) => ({ function: name, file, line })),
      ),
      dataBytes: { global: 0, constant: 0, tls: 0 },
      variables: [],
      warnings: [],
    };
  });
  const profile = await gpuProfile(name);
  symbols.mockRestore();
  return { profile, printed: JSON.parse(stdout || "null") };
}
