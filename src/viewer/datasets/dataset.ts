import type { Scope, Selection } from "../../analysis/selection.ts";
import type { Profile } from "../../profile/profile.ts";
import type { Space } from "../../profile/spaces.ts";

/** Tables that people read from the top stop here. */
export const MOST_ROWS = 1000;

/** Lends the connections of the chosen processes, each to one dataset at a time. */
export interface Context {
  profile: Profile;
  /** This is ready at once, whatever the number of stacks. */
  withScope<T>(work: (scope: Scope) => Promise<T>): Promise<T>;
  withSelection<T>(work: (selection: Selection) => Promise<T>): Promise<T>;
}

/** What the page needs of a profile, as JSON and typed arrays. The server keeps it, and the single file embeds it. */
export interface Dataset<T> {
  /** What it depends on: nothing, the chosen processes, or those and a space. */
  per: "profile" | "scope" | "space";
  load(context: Context, space: Space): Promise<T>;
}

export function perScope<T>(load: (selection: Selection) => Promise<T>): Dataset<T> {
  return { per: "scope", load: (context) => context.withSelection(load) };
}

export function perSpace<T>(load: (selection: Selection, space: Space) => Promise<T>): Dataset<T> {
  return { per: "space", load: (context, space) => context.withSelection((selection) => load(selection, space)) };
}

export function withoutStacks<T>(
  load: (scope: Scope, space: Space) => Promise<T>,
  per: "scope" | "space" = "scope",
): Dataset<T> {
  return { per, load: (context, space) => context.withScope((scope) => load(scope, space)) };
}

/** Columns for `Database.numbers`, which takes doubles only. Null becomes NaN. */
export function doubles(expressions: string[]): string {
  return expressions.map((expression) => `coalesce((${expression})::DOUBLE, 'NaN')`).join(", ");
}
