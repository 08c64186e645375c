import type { JSX } from "preact";
import { colour, useWidth } from "../../charts/scales.ts";
import { timeScale } from "../../charts/time-area.tsx";
import { LayersTrack, TRACK_SIDE_PIXELS } from "../../charts/track.tsx";
import { useAnswer } from "../../client.ts";
import { Card, Empty, Pending } from "../../parts/card.tsx";
import { useRun } from "../../run.ts";
import { NoGpuData, ownerName } from "./common.tsx";

const LAYERS = [
  ["reserved", "Reserved", colour("envelope")],
  ["used", "Used", colour(0)],
] as const;

function Pools(): JSX.Element {
  const run = useRun();
  const [box, width] = useWidth();
  const scale = timeScale({ fromNs: run.startNs, toNs: run.endNs }, width - TRACK_SIDE_PIXELS);
  const reply = useAnswer("pools");
  const pools = reply.answer;
  return (
    <Card title="Pools" help="What each pool took from the driver, and how much of that the program was using">
      <div class="tracks">
        <div ref={box}>
          {!pools && <Pending reply={reply} />}
          {pools?.length === 0 && (
            <Empty
              title="The program used no pool"
              remedy="`--trace cuda` and `--trace cuda-memory` record those of PyTorch and CuPy, and those behind `cudaMallocAsync`."
            />
          )}
          {scale.width > 0 &&
            pools?.map((pool) => (
              <LayersTrack
                title={`${ownerName(run, pool)}, ${pool.name}`}
                {...{ scale, height: 150, unit: "bytes", hasAxis: true }}
                layers={LAYERS.filter(([part]) => pool[part].length > 0).map(([part, label, fill]) => ({
                  label,
                  points: pool[part],
                  colour: fill,
                  look: "area",
                }))}
              />
            ))}
        </div>
      </div>
    </Card>
  );
}

export function PoolsPage(): JSX.Element {
  return useRun().usedGpu ? <Pools /> : <NoGpuData title="Pools" />;
}
