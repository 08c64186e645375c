import type { JSX } from "preact";
import { formatCount } from "../../../analysis/units.ts";
import { Legend } from "../parts/card.tsx";
import { tipFor } from "../parts/tooltip.tsx";
import { AXIS, ColumnLabels } from "./histogram.tsx";
import { useWidth } from "./scales.ts";

export interface HeatCell {
  column: number;
  row: number;
  count: number;
  tip: [title: string, ...lines: string[]];
}

interface HeatMapProps {
  cells: HeatCell[];
  /** The labels of their lower edges. Row 0 is at the bottom. */
  columns: string[];
  rows: string[];
  label: string;
}

const BOTTOM = 240;

/** Counts span many orders of magnitude, so each shade stands for a power of ten. */
export function HeatMap({ cells, columns, rows, label }: HeatMapProps): JSX.Element {
  const [box, width] = useWidth();
  const step = Math.max(width - AXIS.left, 1) / columns.length;
  const rise = (BOTTOM - AXIS.top) / rows.length;
  const shadeOf = (count: number): number => Math.floor(Math.log10(Math.max(count, 1)));
  const shades = cells.reduce((most, { count }) => Math.max(most, shadeOf(count)), 0) + 1;
  const fill = (shade: number): string =>
    `color-mix(in oklab, var(--heat-high) ${(100 * (shade + 0.6)) / (shades - 0.4)}%, var(--heat-low))`;
  return (
    <div class="padded">
      <div ref={box}>
        <svg class="chart" width={width} height={BOTTOM + AXIS.bottom} role="img" aria-label={label}>
          {rows.map(
            (text, row) =>
              row % Math.ceil(28 / rise) === 0 && (
                <>
                  <path
                    class={row ? "grid" : "axis"}
                    d={`M${AXIS.left} ${Math.round(BOTTOM - row * rise) + 0.5}H${width}`}
                  />
                  <text class="tick end" x={AXIS.left - 6} y={BOTTOM - row * rise + 4}>
                    {text}
                  </text>
                </>
              ),
          )}
          {cells.map(({ column, row, count, tip }) => (
            <rect
              x={AXIS.left + column * step + 0.5}
              y={BOTTOM - (row + 1) * rise + 0.5}
              width={Math.max(step - 1, 1)}
              height={Math.max(rise - 1, 1)}
              rx={1.5}
              style={{ fill: fill(shadeOf(count)) }}
              {...tipFor(...tip)}
            />
          ))}
          <ColumnLabels labels={columns} step={step} y={BOTTOM} />
        </svg>
      </div>
      <Legend
        items={Array.from({ length: shades }, (_, shade) => ({
          colour: fill(shade),
          label: `${formatCount(10 ** shade)}+`,
        }))}
      />
    </div>
  );
}
