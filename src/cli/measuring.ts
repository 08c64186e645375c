import { type Measurement, measure } from "../analysis/compare/measure.ts";
import { printFromSelection } from "./reading.ts";
import type { SelectionFlags } from "./reading-options.ts";

/** Reads a profile and closes it again, so that two are never open at once. */
export async function measureProfile(path: string, options: SelectionFlags): Promise<Measurement> {
  let measurement: Measurement | undefined;
  await printFromSelection(path, options, async (selection) => {
    measurement = await measure(selection, options.blame);
    return "";
  });
  return measurement!;
}
