/** What a refusal in JAX's pool adds to its finding. It rests on the frames that name the purpose of each request. */

import { group, max, rollup, sum } from "d3-array";
import { number, numbers, typed } from "../../../profile/typed-sql.ts";
import type { Maker } from "../../pools/makers.ts";
import { bytesOf, largestGroups, nameOf, type Tensor } from "../../pools/tensors.ts";
import type { Selection } from "../../selection.ts";
import { LEAST_PASSES } from "./pile-ups.ts";
import { boundedRemedy, type Remedy, remedy } from "./remedy.ts";
import type { Situation } from "./situation.ts";

const AUTOTUNING = "XLA's autotuning";

/**
 * An SQL condition on `process_id` and `site`, which leaves out the refusals that the compiler got over by choosing
 * another kernel: their line went on to run what it had compiled last.
 */
export async function unlessTolerated({ database, tree }: Selection): Promise<string> {
  const columns = {
    ...numbers(["processId", "site", "stackId", "lineId", "failedCount"]),
    lastNs: number("coalesce(greatest(last_ns, f.time_ns), 0)"),
  };
  const sites = await database.select(typed`
    SELECT ${columns} FROM selected_sites s JOIN locations l ON l.location = s.user_location
    LEFT JOIN (SELECT process_id, site, max(time_ns) AS time_ns FROM pool_failures GROUP BY ALL) f USING (process_id, site)
    SEMI JOIN (FROM pool_failures WHERE owner = 'jax') USING (process_id)
    WHERE space = 'pool' ORDER BY "lastNs"`);
  const isTuning = ({ stackId }: { stackId: number }): boolean =>
    tree.path(tree.nodeOf(stackId)).some((at) => tree.locations[at]!.function === AUTOTUNING);
  const latest = new Map(sites.map((each) => [`${each.processId} ${each.lineId}`, each]));
  const tolerated = sites.filter(
    (each) => each.failedCount > 0 && isTuning(each) && !isTuning(latest.get(`${each.processId} ${each.lineId}`)!),
  );
  return ["true", ...tolerated.map(({ processId, site }) => `(process_id, site) <> (${processId}, ${site})`)].join(
    " AND ",
  );
}

/** A maker without a line is a purpose. */
const purposeIn = (maker: Maker | undefined): string | undefined => (maker?.file === null ? maker.name : undefined);

/** The blocks that XLA allocated, by their purpose, the most bytes first. */
export function byPurpose({ failure, tensors }: Situation): Tensor[][] {
  const made = failure.owner === "jax" ? tensors.filter(({ maker }) => purposeIn(maker)) : [];
  return largestGroups(made, ({ maker }) => maker!.name);
}

const isFor =
  (purpose: string) =>
  ({ maker }: { maker: Maker | undefined }): boolean =>
    purposeIn(maker)?.startsWith(purpose) ?? false;

export interface KeptResults {
  tensors: Tensor[];
  blamed: Tensor;
  calls: number;
  /** All but the latest call's, which the next may need. */
  spare: Tensor[];
}

/** The results that one line's calls of a function have left, if those before the latest hold a tenth of the pool. */
export function keptResults({ failure, tensors: all }: Situation): KeptResults[] {
  const earlier = all.filter(isFor("output")).filter(({ pass }) => pass !== null && pass !== failure.pass);
  // A function's first call has another stack than the rest.
  return largestGroups(earlier, ({ lineId, maker }) => `${lineId} ${maker!.name}`)
    .map((tensors) => {
      const latest = max(tensors, ({ pass }) => pass);
      const calls = new Set(tensors.map(({ pass }) => pass)).size;
      return { tensors, blamed: tensors[0]!, calls, spare: tensors.filter(({ pass }) => pass !== latest) };
    })
    .filter(({ spare }) => bytesOf(spare) >= Math.max(failure.used / 10, 1));
}

/** A result can take the place of an argument of its size, and any earlier array that is not merely kept may be one. */
function donatedBytes({ failure, maker, tensors }: Situation, kept: KeptResults[]): number {
  const piled = new Set(kept.flatMap((each) => (each.calls >= LEAST_PASSES ? each.tensors : each.spare)));
  const isOfCall = ({ pass }: { pass: number | null }): boolean => pass !== null && pass === failure.pass;
  const earlier = tensors.filter((tensor) => !isOfCall(tensor) && !piled.has(tensor) && !isFor("temporaries")(tensor));
  const counts = rollup(
    earlier,
    ({ length }) => length,
    ({ requestedBytes }) => requestedBytes,
  );
  const results = [...tensors, { ...failure, maker, requestedBytes: failure.bytes }]
    .filter(isOfCall)
    .filter(isFor("output"));
  return sum(
    group(results, ({ requestedBytes }) => requestedBytes),
    ([size, same]) => size * Math.min(same.length, counts.get(size) ?? 0),
  );
}

/** The remedies for a refusal in JAX's pool, whatever they save. */
export function forXla(situation: Situation): Remedy[] {
  const { failure, maker, tensors } = situation;
  if (failure.owner !== "jax") return [];
  const bytesFor = (purpose: string): number => bytesOf([...tensors, { ...failure, maker }].filter(isFor(purpose)));
  const kept = keptResults(situation);
  return [
    ...kept.map(({ blamed, spare }) =>
      remedy(
        `Keep only the latest ${nameOf(blamed)} on the GPU: drop or reduce the others, or move them to the host with jax.device_get`,
        bytesOf(spare),
      ),
    ),
    // XLA computes gradients in the results' memory, and then needs other room for them.
    boundedRemedy(
      "If the function's results replace its arguments, let it reuse their memory with donate_argnums",
      donatedBytes(situation, kept),
    ),
    // Gradients are among them, and do not shrink. A loop inside jax.grad would keep the activations of both pieces.
    boundedRemedy(
      "Halve the batch, or go through it in two pieces with jax.lax.scan, around any jax.grad and not inside it",
      bytesFor("temporaries") / 2,
    ),
    remedy(
      "The compiler needs this memory only to time kernels, which XLA_FLAGS=--xla_gpu_autotune_level=0 turns off at some cost in speed",
      bytesFor(AUTOTUNING),
    ),
  ];
}
