import { UserError } from "../errors.ts";
import type { Space } from "../profile/spaces.ts";
import type { Blame } from "./blame/blame.ts";
import { TABLE_VIEWS, type ViewName, viewOf } from "./views/index.ts";
import type { Moment } from "./window.ts";

export const VIEWS = Object.keys(TABLE_VIEWS) as ViewName[];

/** A moment, or an interval. With none of these a question is about the whole run. */
export interface ChosenTime {
  at?: Moment;
  from?: Moment;
  to?: Moment;
}

export interface TopQuestion extends ChosenTime {
  by: ViewName;
  space?: Space;
  blame?: Blame;
  inclusive?: boolean;
  sort?: string;
  /** 0 for all rows. */
  limit?: number;
}

/** Whether a time was chosen. It refuses a moment together with an interval. */
export function hasTime({ at, from, to }: ChosenTime): boolean {
  const isInterval = from !== undefined || to !== undefined;
  if (at !== undefined && isInterval) throw new UserError("give either --at, or --from and --to");
  return isInterval || at !== undefined;
}

/** Refuses options that do not go together. */
export function checkQuestion(question: TopQuestion): void {
  const { by, space, inclusive, sort, at } = question;
  const view = viewOf(question);
  const isTimed = hasTime(question);
  if (isTimed && !view.time) {
    const timed = VIEWS.filter((name) => TABLE_VIEWS[name].time);
    throw new UserError(`--by ${by} covers the whole run; --at, --from and --to go with ${timed.join(", ")}`);
  }
  if (isTimed && at === undefined && view.time === "moment")
    throw new UserError(`--by ${by} shows one moment; give it with --at`);
  if (view.space === "all" && (inclusive || space !== undefined))
    throw new UserError("this table covers all memory, and charges no callers; leave out --space and --inclusive");
  if (inclusive && !view.takesInclusive) throw new UserError("--inclusive goes with --by function, line or module");
  const sorts = (isTimed && view.windowSorts) || view.sorts;
  if (sort !== undefined && !sorts.includes(sort)) {
    const remedy = sorts.length === 0 ? "it is in order of time" : `choose from ${sorts.join(", ")}`;
    throw new UserError(`this table cannot be sorted by ${JSON.stringify(sort)}; ${remedy}`);
  }
}
