import type { ComponentChildren, JSX } from "preact";
import type { Unit } from "../../../analysis/metrics.ts";
import type { Points } from "../../queries/over-time.ts";
import { tickLabel, ticksUpTo } from "./scales.ts";
import type { TimeScale } from "./time-area.tsx";

export interface Layer {
  points: Points;
  colour: string;
  look: "area" | "line" | "dashed";
}

export function valueAt(points: Points, ns: number): number {
  return points.findLast(([timeNs]) => timeNs <= ns)?.[1] ?? 0;
}

export function highestOf(points: Points): number {
  return points.reduce((most, [, value]) => Math.max(most, value), 0);
}

export interface Peak {
  /** It is the highest point of a sum, and not the one process's peak that `at=peak` chooses. */
  isOfSum?: boolean;
  timeNs: number;
  value: number;
  label: string;
}

interface StepsProps {
  /** The first is at the back. */
  layers: Layer[];
  scale: TimeScale;
  height: number;
  /** Without it there is no axis. */
  unit?: Unit;
  suffix?: string;
  peak?: Peak;
  /** The highest value, if not that of the layers. */
  top?: number;
  /** They lie on the layers, and beneath the axis and the peak. */
  children?: ComponentChildren;
}

/** The room above the highest value has the peak's label. */
export function verticalScale(top: number, height: number, headroom = 20): (value: number) => number {
  return (value) => Math.round(10 * (height - (Math.max(value, 0) / top) * (height - headroom))) / 10;
}

export function Steps({ layers, scale, height, unit, suffix = "", peak, children, ...rest }: StepsProps): JSX.Element {
  const top = rest.top ?? Math.max(...layers.map(({ points }) => highestOf(points)), 1);
  const y = verticalScale(top, height, peak || rest.top ? undefined : unit ? 8 : 2);
  const outline = (points: Points): string => {
    let x = -2;
    const steps = points.map(([ns, value]) => {
      // The briefest spike is still drawn two pixels wide.
      x = Math.min(Math.max(scale.x(ns), x + 2), scale.x(ns) + 2, scale.width);
      return `H${x.toFixed(1)}V${y(value)}`;
    });
    return `M0 ${height}${steps.join("")}H${scale.width}`;
  };
  const ticks = unit ? ticksUpTo(top, Math.max(Math.floor(height / 42), 1), unit) : [];
  const peakX =
    peak && peak.timeNs >= scale.fromNs && peak.timeNs <= scale.toNs && peak.value <= top
      ? scale.x(peak.timeNs)
      : undefined;
  const isOnLeft = (peakX ?? 0) > scale.width - Math.max((peak?.label.length ?? 0) * 8, 120);
  return (
    <>
      <path class="grid" d={ticks.map((tick) => `M0 ${Math.round(y(tick)) + 0.5}h${scale.width}`).join("")} />
      {layers.map(({ points, colour, look }) =>
        look === "area" ? (
          <path d={`${outline(points)}V${height}z`} style={{ fill: colour }} />
        ) : (
          <path class={`trace ${look}`} d={outline(points)} style={{ stroke: colour }} />
        ),
      )}
      {children}
      <path class="axis" d={`M0 ${height - 0.5}h${scale.width}`} />
      {ticks.map((tick) => (
        <text class="tick end" x={-6} y={y(tick) + 4}>
          {tickLabel(unit!, tick) + suffix}
        </text>
      ))}
      {peak && peakX !== undefined && (
        <g class="peak-mark" data-moment={peak.isOfSum ? peak.timeNs : "peak"}>
          <circle class="reach" cx={peakX} cy={y(peak.value)} r={9} />
          <circle class="peak" cx={peakX} cy={y(peak.value)} r={3.5} />
          <text
            class={`peak-label haloed ${isOnLeft ? "end" : ""}`}
            x={peakX + (isOnLeft ? -6 : 6)}
            y={y(peak.value) - 7}
          >
            {peak.label}
          </text>
        </g>
      )}
    </>
  );
}
