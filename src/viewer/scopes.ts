import type { Outline } from "./datasets/outline.ts";
import { type ScopeChoice, scopeKey } from "./state.ts";

export interface ProcessChoice {
  choice: ScopeChoice;
  /** A process that called exec is here once for each program. */
  processes: Outline["processes"];
}

/** What the process picker offers: each process, ranks first, and each rank that has several. */
export function processChoices({ processes }: Outline): ProcessChoice[] {
  const choices = new Map<string, ProcessChoice>();
  for (const each of processes.toSorted((a, b) => (a.rank ?? 2 ** 31) - (b.rank ?? 2 ** 31))) {
    for (const process of each.rank === null ? [each.pid] : [null, each.pid]) {
      const choice = { process, rank: each.rank, device: null };
      if (!choices.has(scopeKey(choice))) choices.set(scopeKey(choice), { choice, processes: [] });
      choices.get(scopeKey(choice))!.processes.push(each);
    }
  }
  const useful = [...choices.values()].filter(
    ({ choice, processes: members }) => choice.process !== null || members.some(({ pid }) => pid !== members[0]!.pid),
  );
  return useful.length > 1 ? useful : [];
}
