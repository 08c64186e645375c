import type { JSX } from "preact";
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

interface StepsProps {
  /** The first is at the back. */
  layers: Layer[];
  scale: TimeScale;
  height: number;
  /** Without it there is no axis. */
  unit?: Unit;
  suffix?: string;
  /** A point to name. */
  peak?: { timeNs: number; value: number; label: string };
}

export function Steps({ layers, scale, height, unit, suffix = "", peak }: StepsProps): JSX.Element {
  const top = Math.max(...layers.map(({ points }) => highestOf(points)), 1);
  const headroom = peak ? 20 : unit ? 8 : 2;
  const y = (value: number): number =>
    Math.round(10 * (height - (Math.max(value, 0) / top) * (height - headroom))) / 10;
  const outline = (points: Points): string => {
    let x = -1;
    const steps = points.map(([ns, value]) => {
      // The briefest spike is still drawn a pixel wide.
      x = Math.min(Math.max(scale.x(ns), x + 1), scale.x(ns) + 1, scale.width);
      return `H${x.toFixed(1)}V${y(value)}`;
    });
    return `M0 ${height}${steps.join("")}H${scale.width}`;
  };
  const ticks = unit ? ticksUpTo(top, Math.max(Math.floor(height / 42), 1), unit) : [];
  const peakX =
    peak && peak.timeNs >= scale.fromNs && peak.timeNs <= scale.toNs && peak.value <= top
      ? scale.x(peak.timeNs)
      : undefined;
  const isOnLeft = (peakX ?? 0) > scale.width - 120;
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
      <path class="axis" d={`M0 ${height - 0.5}h${scale.width}`} />
      {ticks.map((tick) => (
        <text class="tick end" x={-6} y={y(tick) + 4}>
          {tickLabel(unit!, tick) + suffix}
        </text>
      ))}
      {peak && peakX !== undefined && (
        <>
          <circle class="peak" cx={peakX} cy={y(peak.value)} r={3.5} />
          <text class={`peak-label ${isOnLeft ? "end" : ""}`} x={peakX + (isOnLeft ? -6 : 6)} y={y(peak.value) - 7}>
            {peak.label}
          </text>
        </>
      )}
    </>
  );
}
