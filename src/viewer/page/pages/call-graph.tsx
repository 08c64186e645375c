import { graphlib, layout } from "@dagrejs/dagre";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { counted, formatShare } from "../../../analysis/units.ts";
import type { CallGraph } from "../../queries/call-graph.ts";
import type { State } from "../../state.ts";
import { colour, LETTER_PIXELS, useWidth } from "../charts/scales.ts";
import { useAnswer } from "../client.ts";
import { clipped, nameOf, sourceOf, whereIs } from "../names.ts";
import { Card, Pending } from "../parts/card.tsx";
import { NothingWeighs } from "../parts/ranking.tsx";
import { tipFor } from "../parts/tooltip.tsx";
import { useSiteQuestion } from "../run.ts";
import { link, state } from "../store.ts";
import { amount, CallsToolbar, OwnerLegend } from "./calls.tsx";

interface Point {
  x: number;
  y: number;
}

const NODE_HEIGHT = 42;
const LONGEST_NAME = 30;
/** Below this, text is too small, and the graph scrolls instead. */
const LEAST_SCALE = 0.75;

/** A smooth line that starts and ends at the outer points. */
function curve(points: Point[]): string {
  const bends = points.slice(1, -1).map(({ x, y }, index) => {
    const next = points[index + 2]!;
    const isLast = index + 3 === points.length;
    return `Q${x} ${y} ${isLast ? next.x : (x + next.x) / 2} ${isLast ? next.y : (y + next.y) / 2}`;
  });
  return `M${points[0]!.x} ${points[0]!.y}${bends.join("") || `L${points[1]!.x} ${points[1]!.y}`}`;
}

function arrowhead(points: Point[], size: number): string {
  const [from, { x, y }] = points.slice(-2) as [Point, Point];
  const angle = Math.atan2(y - from.y, x - from.x);
  const corner = (turn: number): string => `L${x - size * Math.cos(angle + turn)} ${y - size * Math.sin(angle + turn)}`;
  return `M${x + 2 * Math.cos(angle)} ${y + 2 * Math.sin(angle)}${corner(0.6)}${corner(-0.6)}z`;
}

function Graph({ answer, asked }: { answer: CallGraph; asked: State }): JSX.Element {
  const [box, room] = useWidth();
  const { nodes, edges, total, estimated } = answer;
  const shown = (value: number): string => amount(asked, value, estimated);
  const texts = nodes.map(({ place, value, self }) => [
    clipped(nameOf(place), LONGEST_NAME),
    `${shown(value)} · ${formatShare(value / total)}${self >= total / 100 && self < value ? ` · ${shown(self)} itself` : ""}`,
  ]);
  const graph = useMemo(() => {
    const laid = new graphlib.Graph().setGraph({ nodesep: 16, ranksep: 28, edgesep: 12, marginx: 4, marginy: 4 });
    for (const [index, [name, figures]] of texts.entries()) {
      laid.setNode(String(index), {
        width: Math.max(name!.length * 1.08, figures!.length * 0.9) * LETTER_PIXELS + 22,
        height: NODE_HEIGHT,
      });
    }
    for (const { from, to, value } of edges) {
      const label = value < nodes[to]!.value ? { width: 52, height: 12, labeloffset: 6 } : {};
      laid.setEdge(String(from), String(to), { ...label, weight: 1 + Math.round((10 * value) / total) });
    }
    layout(laid);
    return laid;
  }, [answer]);
  const { width = 0, height = 0 } = graph.graph();
  const scale = Math.min(Math.max(room / width, LEAST_SCALE), 1);
  return (
    <>
      <div class="padded scrolls">
        <div ref={box}>
          <svg
            class="chart graph"
            width={width * scale}
            height={height * scale}
            viewBox={`0 0 ${width} ${height}`}
            aria-label="Call graph"
          >
            {edges.map(({ from, to, value, indirect }) => {
              const { points, x, y } = graph.edge(String(from), String(to));
              const thickness = 1 + 5 * (value / total);
              return (
                <>
                  <path class={indirect ? "edge dashed" : "edge"} d={curve(points)} stroke-width={thickness} />
                  <path class="arrow" d={arrowhead(points, 5 + thickness)} />
                  {x !== undefined && (
                    <text class="tick middle" x={x} y={y + 4}>
                      {shown(value)}
                    </text>
                  )}
                </>
              );
            })}
            {nodes.map(({ place, self }, index) => {
              const { x, y, width: wide } = graph.node(String(index));
              return (
                <a
                  href={link(sourceOf(place))}
                  {...tipFor(clipped(place.function, 300), whereIs({ ...place, line: null }), `${shown(self)} itself`)}
                >
                  <rect
                    class={self >= total / 100 ? "node allocates" : "node"}
                    x={x - wide / 2}
                    y={y - NODE_HEIGHT / 2}
                    width={wide}
                    height={NODE_HEIGHT}
                    rx={6}
                    style={{ "--owner": colour(`owner-${place.owner}`) }}
                  />
                  <text class="node-name middle" x={x} y={y - 3}>
                    {texts[index]![0]}
                  </text>
                  <text class="on-colour middle" x={x} y={y + 13}>
                    {texts[index]![1]}
                  </text>
                </a>
              );
            })}
          </svg>
        </div>
      </div>
      <footer>
        <span class="help">
          Filled boxes are blamed for 1% or more themselves. Dashed calls pass through functions that are left out.
        </span>
        <OwnerLegend frames={nodes.map(({ place }) => place)} />
      </footer>
    </>
  );
}

export function CallGraphPage(): JSX.Element {
  const { hide, search } = state.value;
  const reply = useAnswer("callGraph", { ...useSiteQuestion("sums"), hide, search });
  const { answer, asked } = reply;
  const name = (index: number): string => answer!.nodes[index]!.place.function;
  const help =
    answer &&
    `The ${answer.nodes.length} that matter most of ${counted(answer.functionCount, "function")}${asked.search && " on stacks that match"}`;
  return (
    <>
      <CallsToolbar canInvert={false} />
      <Card
        title="Call graph"
        class="fills"
        help={help}
        rows={() =>
          answer?.edges.map(({ from, to, value, indirect }) => ({
            caller: name(from),
            callee: name(to),
            [asked.metric]: value,
            indirect,
          })) ?? []
        }
      >
        {!answer ? (
          <Pending reply={reply} />
        ) : answer.nodes.length > 0 ? (
          <Graph answer={answer} asked={asked} />
        ) : (
          <NothingWeighs asked={asked} />
        )}
      </Card>
    </>
  );
}
