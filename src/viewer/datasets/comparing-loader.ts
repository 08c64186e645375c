import type { Blame } from "../../analysis/blame/blame.ts";
import { type Comparison, compare } from "../../analysis/compare/compare.ts";
import { type Measurement, measure } from "../../analysis/compare/measure.ts";
import { Selection, type SelectionOptions } from "../../analysis/selection.ts";
import type { Profile } from "../../profile/profile.ts";
import type { Data } from "../queries/data.ts";
import { type ScopeChoice, scopeKey } from "../state.ts";
import { Loader } from "./loader.ts";
import type { SourceMap } from "./source-files.ts";

/** A loader whose data also leads to an earlier run's. */
export class ComparingLoader extends Loader {
  private readonly earlier: Loader;
  private latest: { key: string; comparison: Promise<Comparison> } | undefined;

  constructor(
    private readonly profiles: Record<"before" | "after", Profile>,
    private readonly narrowing: SelectionOptions,
    sourceMap: SourceMap,
  ) {
    super(profiles.after, narrowing, sourceMap);
    this.earlier = new Loader(profiles.before, narrowing, sourceMap);
  }

  override dataFor(choice: ScopeChoice): Data {
    const baseline = { data: this.earlier.dataFor(choice), comparison: (blame: Blame) => this.compare(choice, blame) };
    return { ...super.dataFor(choice), baseline };
  }

  private compare(choice: ScopeChoice, blame: Blame): Promise<Comparison> {
    const { narrowing, profiles } = this;
    const options = { ...narrowing, rank: choice.rank ?? narrowing.rank, device: choice.device ?? narrowing.device };
    const measured = async (profile: Profile): Promise<Measurement> => {
      const selection = await Selection.create(profile, options);
      return measure(selection, blame).finally(() => selection.close());
    };
    const key = `${scopeKey(choice)} ${blame}`;
    if (this.latest?.key !== key) {
      const both = Promise.all([measured(profiles.before), measured(profiles.after)]);
      this.latest = { key, comparison: both.then(([before, after]) => compare(before, after)) };
    }
    return this.latest.comparison;
  }
}
