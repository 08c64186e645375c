import { signal } from "@preact/signals";
import type { ComponentChildren, JSX } from "preact";

interface Tip {
  x: number;
  y: number;
  title: string;
  lines: ComponentChildren[];
}

const tip = signal<Tip | undefined>(undefined);
const GAP = 14;
const ROOM = { width: 440, height: 160 };

export function showTip({ clientX, clientY }: MouseEvent, title: string, ...lines: ComponentChildren[]): void {
  tip.value = { x: clientX, y: clientY, title, lines };
}

export function hideTip(): void {
  tip.value = undefined;
}

/** The handlers that give an element a tip. */
export function tipFor(
  title: string,
  ...lines: ComponentChildren[]
): Pick<JSX.SVGAttributes<never>, "onPointerMove" | "onPointerLeave"> {
  return { onPointerMove: (event) => showTip(event, title, ...lines), onPointerLeave: hideTip };
}

for (const name of ["click", "scroll", "hashchange"]) addEventListener(name, hideTip, { capture: true });

export function Tooltip(): JSX.Element | null {
  if (!tip.value) return null;
  const { x, y, title, lines } = tip.value;
  const style = {
    ...(x + ROOM.width > innerWidth ? { right: innerWidth - x + GAP } : { left: x + GAP }),
    ...(y + ROOM.height > innerHeight ? { bottom: innerHeight - y + GAP } : { top: y + GAP }),
  };
  return (
    <div class="tooltip" role="tooltip" style={style}>
      <strong>{title}</strong>
      {lines.map((line) => line && <div>{line}</div>)}
    </div>
  );
}
