/** What the charts of a space share, whatever they are stacked by. */
import type { JSX } from "preact";
import { hasBlocks, SPACE, type Space } from "../../../profile/spaces.ts";
import { figure } from "../../../report/figures.ts";
import type { State } from "../../state.ts";
import { useAnswer } from "../client.ts";
import { Menu, type Option } from "../parts/controls.tsx";
import { type Run, useRun } from "../run.ts";
import { go, state } from "../store.ts";
import type { Peak } from "./steps.tsx";
import type { TimeScale } from "./time-area.tsx";

export type Zoom = Pick<State, "zoomFrom" | "zoomTo">;

export interface SpaceTrackProps {
  space: Space;
  scale: TimeScale;
  height: number;
  /** Without it the track shows the whole run. */
  zoom?: Zoom;
  /** It stands alone, with its own times beneath it. Otherwise the wheel zooms it. */
  hasAxis?: boolean;
  /** Its heading offers the other ways to stack it. */
  hasMenu?: boolean;
}

/** Windows of nearly one width ask the same, so an answer that the server kept serves them all. */
export const roundWidth = ({ width }: TimeScale): number => Math.ceil(width / 500) * 500;

export function usePeakMark(space: Space, estimated?: boolean): Peak | undefined {
  const peak = useAnswer("highest", { space }).answer;
  if (!peak) return undefined;
  const size = figure("bytes", peak.bytes, estimated);
  // The whole process may be largest when its lines hold little, far below the top of their chart.
  const label = space === "resident" ? `${size} at the process's peak` : `peak ${size}`;
  return { timeNs: peak.timeNs, value: peak.bytes, label };
}

/** For a chart that sums a job's processes, whose sum may be highest when none of them is. */
export function useSummedPeakMark(space: Space, estimated?: boolean): Peak | undefined {
  const { originNs, endNs } = useRun();
  const own = usePeakMark(space, estimated);
  const hasNone = useAnswer("highest", { space }).answer === null;
  const top = useAnswer("highest", hasNone ? { space, from: 0, to: endNs - originNs } : { space }).answer;
  if (!hasNone || !top) return own;
  const label = `peak of the sum ${figure("bytes", top.bytes, estimated)}`;
  return { timeNs: top.timeNs, value: top.bytes, label, isOfSum: true };
}

export function stackings({ subjects, hasCategories }: Run, space: Space): Option<State["stack"]>[] {
  const options: (Option<State["stack"]> | false)[] = [
    ["lines", "by line"],
    hasBlocks(space) && subjects.includes("blocks") && ["blocks", "by block"],
    space === "pool" && hasCategories && ["categories", "by category"],
  ];
  return options.filter((option) => option !== false);
}

export function chosenStacking(run: Run, space: Space): State["stack"] {
  return stackings(run, space).some(([name]) => name === state.value.stack) ? state.value.stack : "lines";
}

export function SpaceHeading(props: Pick<SpaceTrackProps, "space" | "hasMenu"> & { isOfOne?: boolean }): JSX.Element {
  const { space, hasMenu, isOfOne } = props;
  const run = useRun();
  const options = hasMenu ? stackings(run, space) : [];
  const isSum = !isOfOne && run.peaks.some((peak) => peak.space === space && peak.gaugeCount > 1);
  return (
    <>
      <h3 title={SPACE[space].help + (isSum ? ". The sum over all processes and GPUs" : "")}>
        {isSum ? `${space}, summed` : space}
      </h3>
      {options.length > 1 && (
        <Menu label="Stack by" options={options} value={chosenStacking(run, space)} choose={(stack) => go({ stack })} />
      )}
    </>
  );
}
