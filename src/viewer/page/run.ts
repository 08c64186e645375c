/** The chosen processes and space, for every part of the page. */
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { METRICS } from "../../analysis/metrics.ts";
import type { Space } from "../../profile/spaces.ts";
import type { Outline } from "../datasets/outline.ts";
import { chosenMetric } from "../metrics.ts";
import type { State } from "../state.ts";
import { state } from "./store.ts";

export type Run = Outline & { space: Space };

export const RunContext = createContext<Run>(undefined as never);

export function useRun(): Run {
  return useContext(RunContext);
}

/** Without a choice: the GPU's memory if there is any, else the space that held most. */
export function chosenSpace(peaks: Outline["peaks"], asked: string): Space {
  const has = (space: string): Space | undefined => peaks.find((peak) => peak.space === space)?.space;
  const largest = peaks.toSorted((a, b) => b.peakBytes - a.peakBytes)[0]?.space;
  const heap = peaks.find(
    (peak) => peak.space === "heap" && peak.peakBytes * 8 >= Math.max(...peaks.map((each) => each.peakBytes)),
  );
  return has(asked) ?? has("pool") ?? has("device") ?? has("managed") ?? heap?.space ?? largest ?? "heap";
}

/** The part of the state that says which time is chosen. The space tells whose peak is meant. */
export function useTimeQuestion(): Pick<State, "space" | "at" | "from" | "to"> {
  const { at, from, to } = state.value;
  return { space: useRun().space, at, from, to };
}

/** The part of the state that decides what each site weighs. */
export type SiteQuestion = Pick<State, "space" | "at" | "from" | "to" | "blame" | "metric">;

export function useSiteQuestion(kinds: "sums" | "all"): SiteQuestion {
  return { ...useTimeQuestion(), blame: state.value.blame, metric: chosenMetric(state.value, kinds) };
}

/** Blocks are leaks only if the program had the chance to free them. */
export function metricLabel({ unfreedTitle }: Run, metric: string): string {
  return metric === "leakedBytes" ? capitalised(unfreedTitle) : METRICS[metric]!.menu![0];
}

export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
