import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Frame } from "../../queries/tree.ts";
import type { State } from "../../state.ts";
import { fullName, type Named, nameOf, sourceOf, whereIs } from "../names.ts";
import { link } from "../store.ts";
import type { Column } from "./table.tsx";

interface PlaceLinkProps {
  place: Named;
  change?: Partial<State>;
  /** Its line number is of an earlier run's source, so it leads nowhere. */
  isGone?: boolean;
  /** Without the function's name, if it has a file. */
  isBrief?: boolean;
}

/** A function and its line, which lead to the source. Where room is short, the number is never cut. */
export function PlaceLink({ place, change, isGone, isBrief }: PlaceLinkProps): JSX.Element {
  const leadsSomewhere = !isGone && (place.file !== null || place.functionKey !== undefined);
  const where = whereIs({ ...place, line: null });
  const name = isBrief && place.file ? "" : nameOf(place);
  const isScoped = name.includes("::") || (place.file?.endsWith(".py") && /^\w+\.\S+$/.test(name));
  return (
    <a
      class={place.file ? "place" : "place in-binary"}
      href={leadsSomewhere ? link({ ...sourceOf(place), ...change }) : undefined}
      title={fullName(place)}
    >
      <span class={isScoped ? "name scoped" : "name"}>{name && <bdi>{name}</bdi>}</span>{" "}
      <span class="where">{isGone && where ? `was at ${where}` : where}</span>
      <span class="where">{whereIs(place).slice(where.length)}</span>
    </a>
  );
}

export function placeColumn<Row extends Named>(isGone?: (row: Row) => boolean): Column<Row> {
  return {
    title: "Line",
    wide: true,
    value: (row) => `${nameOf(row)} ${whereIs(row)}`.trim(),
    cell: (row) => <PlaceLink place={row} isGone={isGone?.(row)} />,
  };
}

/** Fewer than this are not worth folding. */
const LEAST_FOLDED = 3;

/** Innermost first. Where it has frames of the user's, the runs between them are folded. A tensor's has the model's frames instead. */
export function Stack({ frames: all, isOfTensor }: { frames: Frame[]; isOfTensor?: boolean }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const showsModel = isOfTensor && !isOpen && all.some(({ inModel }) => inModel === "line");
  const frames = showsModel ? all.filter(({ owner, inModel }) => owner === "user" || inModel) : all;
  const hasUsers = frames.some(({ owner }) => owner === "user");
  const runs: Frame[][] = [];
  for (const frame of frames) {
    const isForeign = ({ owner }: Frame): boolean => (hasUsers ? owner !== "user" : owner === "runtime");
    if (runs.length > 0 && isForeign(frame) && isForeign(runs.at(-1)![0]!)) runs.at(-1)!.push(frame);
    else runs.push([frame]);
  }
  const row = (frame: Frame): JSX.Element => (
    <li class={frame.owner}>
      <PlaceLink place={frame} />
    </li>
  );
  const folded = (count: number): JSX.Element => (
    <li>
      <button type="button" class="plain" onClick={() => setOpen(true)}>
        {count} frames in libraries…
      </button>
    </li>
  );
  return (
    <ol class="stack">
      {runs.map((run, index) => {
        if (isOpen || showsModel || run.length < LEAST_FOLDED) return run.map(row);
        const shown = run.slice(0, index === 0 ? 1 : 0);
        return (
          <>
            {shown.map(row)}
            {folded(run.length - shown.length)}
          </>
        );
      })}
      {frames.length < all.length && folded(all.length - frames.length)}
    </ol>
  );
}
