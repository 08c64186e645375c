import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { Frame } from "../../queries/tree.ts";
import type { State } from "../../state.ts";
import { fullName, type Named, nameOf, sourceOf, whereIs } from "../names.ts";
import { link } from "../store.ts";
import type { Column } from "./table.tsx";

/** A function and its line, which lead to the source. */
export function PlaceLink({ place, change }: { place: Named; change?: Partial<State> }): JSX.Element {
  const leadsSomewhere = place.file !== null || (place.functionId ?? null) !== null;
  return (
    <a
      class="place"
      href={leadsSomewhere ? link({ ...sourceOf(place), ...change }) : undefined}
      title={fullName(place)}
    >
      <span class="name">{nameOf(place)}</span> <span class="where">{whereIs(place)}</span>
    </a>
  );
}

export function placeColumn<Row extends Named>(title = "Line"): Column<Row> {
  return {
    title,
    wide: true,
    value: (row) => `${nameOf(row)} ${whereIs(row)}`.trim(),
    cell: (row) => <PlaceLink place={row} />,
  };
}

/** Fewer than this are not worth folding. */
const LEAST_FOLDED = 3;

/** Innermost first. Where it has frames of the user's, the runs between them are folded. */
export function Stack({ frames }: { frames: Frame[] }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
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
  return (
    <ol class="stack">
      {runs.map((run, index) => {
        if (isOpen || run.length < LEAST_FOLDED) return run.map(row);
        const shown = run.slice(0, index === 0 ? 1 : 0);
        return (
          <>
            {shown.map(row)}
            <li>
              <button type="button" class="plain" onClick={() => setOpen(true)}>
                {run.length - shown.length} frames in libraries…
              </button>
            </li>
          </>
        );
      })}
    </ol>
  );
}
