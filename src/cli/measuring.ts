import { type Measurement, measure } from "../analysis/compare/measure.ts";
import { withSelection } from "./reading.ts";
import { type SelectionFlags, selectionOptions } from "./reading-options.ts";

/** Reads a profile and closes it again, so that two are never open at once. */
export function measureProfile(path: string, options: SelectionFlags): Promise<Measurement> {
  return withSelection(path, selectionOptions(options), (selection) => measure(selection, options.blame));
}
