/** The package's entry for programs. tidemark.d.ts is its contract, which the build ships as it is. */
import { BLAMES } from "../analysis/blame/blame.ts";
import { readSuppressions } from "../analysis/blame/suppressions.ts";
import { timeJson } from "../analysis/chosen-time.ts";
import { checkBudgets, parseBudget } from "../analysis/compare/budgets.ts";
import { compare } from "../analysis/compare/compare.ts";
import { parseAccepted } from "../analysis/compare/gaps.ts";
import { type Measurement, measure } from "../analysis/compare/measure.ts";
import { judge } from "../analysis/compare/verdict.ts";
import { runQuery } from "../analysis/query.ts";
import { Selection, type SelectionOptions } from "../analysis/selection.ts";
import { summarise } from "../analysis/summary.ts";
import { hostLevels } from "../analysis/timeline.ts";
import { topTable } from "../analysis/top.ts";
import { type ChosenTime, hasTime, VIEWS } from "../analysis/top-question.ts";
import type { ViewName } from "../analysis/views/index.ts";
import { parseMoment } from "../analysis/window.ts";
import { openProfile } from "../capture/finish/open-profile.ts";
import { UserError } from "../errors.ts";
import type { Profile } from "../profile/profile.ts";
import { SPACES } from "../profile/spaces.ts";
import type * as Api from "./tidemark.d.ts";

export const TidemarkError: typeof Api.TidemarkError = UserError;

export const open: typeof Api.open = async (path) => new OpenProfile(await openProfile(path, () => {}));

const CHOICES = { blame: BLAMES, space: SPACES, by: VIEWS };

/** JavaScript callers have no compiler to stop them, and some options end up in SQL. */
function checkedOptions(options: Api.ViewOptions): SelectionOptions {
  for (const name of ["blame", "space", "by"] as const) {
    const [value, choices]: [string | undefined, readonly string[]] = [options[name], CHOICES[name]];
    if (value !== undefined && !choices.includes(value))
      throw new UserError(`${name} must be one of ${choices.join(", ")}`);
  }
  for (const name of ["process", "rank", "device", "limit"] as const) {
    const value = options[name] ?? 0;
    if (!Number.isSafeInteger(value) || value < 0) throw new UserError(`${name} must be a whole number`);
  }
  const { process: pid, rank, exe, device, userCode, skipFrames, suppressions } = options;
  return { pid, rank, exe, device, userCode, skipFrames, suppressions: suppressions?.flatMap(readSuppressions) };
}

function timeOf({ at, from, to }: Api.Time): ChosenTime {
  const moment = (time?: string | number) =>
    time === undefined ? undefined : parseMoment(typeof time === "number" ? `${time}ns` : String(time));
  return { at: moment(at), from: moment(from), to: moment(to) };
}

class OpenProfile implements Api.Profile {
  #profile: Profile | undefined;
  readonly #calls = new Set<Promise<unknown>>();

  constructor(profile: Profile) {
    this.#profile = profile;
  }

  report(options: Api.Filter & Api.Time = {}): Promise<Api.Report> {
    return this.#select(options, async (selection) => {
      const time = timeOf(options);
      const summary = await summarise(selection, await hostLevels(selection));
      return hasTime(time) ? { ...summary, chosenTime: await timeJson(selection, time, options.blame) } : summary;
    });
  }

  top<Row>(options: Api.ViewOptions = {}): Promise<Row[]> {
    const { space, by = "line", blame, sort, inclusive, limit } = options;
    return this.#select(options, async (selection) => {
      const question = { space, by: by as ViewName, blame, sort, inclusive, limit, ...timeOf(options) };
      return (await topTable(selection, question)).rows as Row[];
    });
  }

  query<Row>(sql: string, options: Api.Filter = {}): Promise<Row[]> {
    return this.#use(async (profile) => {
      const { columns, rows } = await runQuery(profile, sql, { ...checkedOptions(options), blame: options.blame });
      return rows.map((row) => Object.fromEntries(columns.map((name, at) => [name, row[at]])) as Row);
    });
  }

  async diff(baseline: Api.Profile, options: Api.Filter = {}): Promise<Api.Diff> {
    return compare(
      ...(await Promise.all([OpenProfile.#measure(baseline, options), OpenProfile.#measure(this, options)])),
    );
  }

  async check(texts: string[], options: Api.CheckOptions = {}): Promise<Api.Verdict> {
    const { baseline } = options;
    const budgets = texts.map(parseBudget);
    checkBudgets(budgets, baseline !== undefined);
    const isAccepted = parseAccepted(options.accept ?? []);
    const measured = [
      OpenProfile.#measure(this, options),
      baseline && OpenProfile.#measure(baseline, options),
    ] as const;
    return judge(budgets, ...(await Promise.all(measured)), isAccepted);
  }

  async close(): Promise<void> {
    const profile = this.#profile;
    this.#profile = undefined;
    await Promise.allSettled(this.#calls);
    profile?.close();
  }

  static async #measure(profile: Api.Profile, options: Api.Filter): Promise<Measurement> {
    if (!(profile instanceof OpenProfile)) throw new UserError("the baseline must be a profile that open() returned");
    return profile.#select(options, (selection) => measure(selection, options.blame));
  }

  #select<T>(options: Api.Filter, ask: (selection: Selection) => Promise<T>): Promise<T> {
    return this.#use(async (profile) => {
      const selection = await Selection.create(profile, checkedOptions(options));
      return ask(selection).finally(() => selection.close());
    });
  }

  async #use<T>(work: (profile: Profile) => Promise<T>): Promise<T> {
    if (!this.#profile) throw new UserError("the profile is closed; open it again");
    const call = work(this.#profile);
    this.#calls.add(call);
    return call.finally(() => this.#calls.delete(call));
  }
}
