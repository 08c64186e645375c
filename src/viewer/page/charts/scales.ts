import type { RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Unit } from "../../../analysis/metrics.ts";
import { figure } from "../../../report/figures.ts";

/** 0 until the element is laid out. */
export function useWidth<T extends HTMLElement = HTMLDivElement>(): [RefObject<T>, number] {
  const element = useRef<T>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = (): void => setWidth(element.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(measure);
    observer.observe(element.current!);
    measure();
    return () => observer.disconnect();
  }, []);
  return [element, width];
}

/** The smallest round step that is at least `least`. For bytes that is a power of two. */
export function roundStep(least: number, unit: Unit): number {
  if (unit === "bytes") return 2 ** Math.max(Math.ceil(Math.log2(least)), 0);
  const power = 10 ** Math.max(Math.floor(Math.log10(least)), 0);
  return ([1, 2, 5].find((factor) => factor * power >= least) ?? 10) * power;
}

/** From one step up to `top`. */
export function ticksUpTo(top: number, most: number, unit: Unit): number[] {
  if (!(top > 0)) return [];
  const step = roundStep(top / (most + 0.99), unit);
  return Array.from({ length: Math.floor(top / step) }, (_, index) => (index + 1) * step);
}

const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** A round figure needs no decimals. */
export function tickLabel(unit: Unit, value: number): string {
  return unit === "count"
    ? COMPACT.format(value)
    : figure(unit, value)
        .replace(/(\.\d*?)0+ /, "$1 ")
        .replace(". ", " ");
}

/** A time with as many digits as tell it from one that is `stepNs` away. */
export function timeLabel(ns: number, stepNs: number): string {
  if (ns === 0) return "0";
  const [unitNs, name] = (
    [
      [1e9, "s"],
      [1e6, "ms"],
      [1e3, "µs"],
      [1, "ns"],
    ] as const
  ).find(([size]) => Math.abs(ns) >= size) ?? [1, "ns"];
  const digits = Math.min(Math.max(Math.ceil(Math.log10(unitNs / Math.max(stepNs, 1)) - 1e-9), 0), 9);
  return `${(ns / unitNs).toFixed(digits)} ${name}`;
}

export const colour = (name: string | number): string =>
  `var(--${typeof name === "number" ? `series-${name % 7}` : name})`;

/** One path draws thousands of these far sooner than as many elements. */
export function rectangle(x: number, y: number, width: number, height: number): string {
  return `M${x.toFixed(1)} ${y}h${width.toFixed(1)}v${height}h${(-width).toFixed(1)}z`;
}

/** Joins the shapes that share a key into one path each. */
export function pathsBy<T>(
  items: T[],
  keyOf: (item: T) => string,
  shapeOf: (item: T) => string,
): [key: string, path: string][] {
  const paths = new Map<string, string>();
  for (const item of items) paths.set(keyOf(item), (paths.get(keyOf(item)) ?? "") + shapeOf(item));
  return [...paths];
}

/** The mean width of a letter of a chart's labels, a little generously. */
export const LETTER_PIXELS = 6.6;
