import type { JSX } from "preact";
import type { Unit } from "../../../analysis/metrics.ts";
import { tipFor } from "../parts/tooltip.tsx";
import { tickLabel, ticksUpTo, useWidth } from "./scales.ts";

export const AXIS = { left: 62, bottom: 22, top: 8 };
const LABEL_PIXELS = 56;

/** Names as many columns as have room, at their left edges. */
export function ColumnLabels({ labels, step, y }: { labels: string[]; step: number; y: number }): JSX.Element {
  const every = Math.ceil(LABEL_PIXELS / step);
  return (
    <>
      {labels.map(
        (label, index) =>
          index % every === 0 && (
            <text class="tick middle" x={AXIS.left + index * step} y={y + 16}>
              {label}
            </text>
          ),
      )}
    </>
  );
}

export interface Bin {
  /** Of its lower edge. */
  label: string;
  value: number;
  tip: [title: string, ...lines: string[]];
}

interface HistogramProps {
  bins: Bin[];
  unit: Unit;
  fill: string;
  label: string;
}

export function Histogram({ bins, unit, fill, label }: HistogramProps): JSX.Element {
  const [box, width] = useWidth();
  const bottom = 170;
  const top = bins.reduce((most, { value }) => Math.max(most, value), 1);
  const step = Math.max(width - AXIS.left, 1) / bins.length;
  const y = (value: number): number => bottom - (value / top) * (bottom - AXIS.top);
  return (
    <div class="padded">
      <div ref={box}>
        <svg class="chart" width={width} height={bottom + AXIS.bottom} role="img" aria-label={label}>
          {[0, ...ticksUpTo(top, 4, unit)].map((tick) => (
            <>
              <path class={tick ? "grid" : "axis"} d={`M${AXIS.left} ${Math.round(y(tick)) + 0.5}H${width}`} />
              <text class="tick end" x={AXIS.left - 6} y={y(tick) + 4}>
                {tick ? tickLabel(unit, tick) : ""}
              </text>
            </>
          ))}
          {bins.map(({ value, tip }, index) => {
            const height = value > 0 ? Math.max(bottom - y(value), 1.5) : 0;
            const x = AXIS.left + index * step;
            return (
              <g {...tipFor(...tip)}>
                <rect class="reach" x={x} width={step} height={bottom} />
                <rect
                  x={x + 1}
                  y={bottom - height}
                  width={Math.max(step - 2, 1)}
                  height={height}
                  rx={1.5}
                  style={{ fill }}
                />
              </g>
            );
          })}
          <ColumnLabels labels={bins.map((bin) => bin.label)} step={step} y={bottom} />
        </svg>
      </div>
    </div>
  );
}
