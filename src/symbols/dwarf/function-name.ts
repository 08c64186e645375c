import { bisectLeft, sort } from "d3-array";
import { INSTALLED_SOURCE } from "../../installed-code.ts";
import { fortranName, isMangled } from "../names.ts";
import { Attribute, FORTRAN_LANGUAGES, Tag } from "./constants.ts";
import type { Entry } from "./entry.ts";

const DEEPEST_NESTING = 32;
const CLANG_OPENMP_BODY = /^\.omp[_.]/;
const RUST_LEGACY_SYMBOL = /^_ZN.*17h[0-9a-f]{16}E/;
const TYPE_TAGS = [Tag.classType, Tag.structureType, Tag.unionType];

/**
 * The mangled name if there is one. GCC records none for static functions, lambdas and private or internal Fortran
 * procedures: those are qualified by the namespaces, classes, modules and functions around their declaration.
 */
export function functionName(entry: Entry): string {
  const name = ownName(entry);
  return CLANG_OPENMP_BODY.test(name) ? (functionWrittenAround(entry) ?? name) : name;
}

/** See `RawFrame.instance`. The instances of libraries' functions are many, and their names are long. */
export function rustInstance(entry: Entry, symbol: string): string | undefined {
  if (!RUST_LEGACY_SYMBOL.test(symbol) || INSTALLED_SOURCE.test(entry.definedAt()?.file ?? "")) return undefined;
  return inherited(entry.lineage(), Attribute.name);
}

/** Counts from 1 in each scope, in the order of the source, as the compiler's own symbols do. */
function lambdaNumber(closure: Entry): number {
  const { unit } = closure;
  const { positions, parents, layouts } = unit.outline;
  const scope = parents[bisectLeft(positions, closure.position)]!;
  const lambdas = new Map<number, Entry>();
  for (let index = scope + 1; index < positions.length && parents[index]! >= scope; index++) {
    const type = parents[index]!;
    if (type < 0 || parents[type] !== scope || !TYPE_TAGS.includes(layouts[type]!.tag)) continue;
    if (layouts[type]!.attributes.includes(Attribute.name)) continue;
    const isCall = unit.entryAt(positions[index]!).text(Attribute.name)?.startsWith("operator()");
    if (isCall) lambdas.set(type, unit.entryAt(positions[type]!));
  }
  const inOrder = sort(
    lambdas.values(),
    (type: Entry) => type.number(Attribute.declLine) ?? 0,
    (type: Entry) => type.number(Attribute.declColumn) ?? 0,
  );
  return inOrder.findIndex(({ position }) => position === closure.position) + 1;
}

function ownName(entry: Entry): string {
  const lineage = entry.lineage();
  const linkageName = inherited(lineage, Attribute.linkageName) ?? inherited(lineage, Attribute.mipsLinkageName) ?? "";
  if (isMangled(linkageName)) return linkageName;

  const parts = qualifiedParts(entry);
  const language = lineage.at(-1)!.unit.root.number(Attribute.language) ?? 0;
  const onlyLinkageHasModule =
    parts.length === 1 && FORTRAN_LANGUAGES.includes(language) && fortranName(linkageName)?.includes("::");
  return onlyLinkageHasModule ? linkageName : parts.join("::") || linkageName;
}

/**
 * Clang ties the body of an OpenMP region to its function by nothing but the line. It is the last one that starts
 * above the region, lambdas aside. A template's instances all start there, so they give the template's bare name.
 */
function functionWrittenAround(body: Entry): string | undefined {
  const region = body.definedAt();
  if (!region?.line) return undefined;
  const { positions, layouts } = body.unit.outline;
  let nearestLine = 1;
  let nearest: Entry[] = [];
  for (const [index, { tag, hasCode, attributes }] of layouts.entries()) {
    if (tag !== Tag.subprogram || !(hasCode || attributes.includes(Attribute.inline))) continue;
    const entry = body.unit.entryAt(positions[index]!);
    const { file, line } = entry.definedAt() ?? {};
    if (file !== region.file || !line || line < nearestLine || line > region.line) continue;
    const isLambda = entry.lineage().at(-1)!.parent?.parent?.tag === Tag.subprogram;
    if (isLambda || CLANG_OPENMP_BODY.test(ownName(entry))) continue;
    if (line > nearestLine) nearest = [];
    nearest.push(entry);
    nearestLine = line;
  }
  const names = [...new Set(nearest.map(ownName))];
  if (names.length <= 1) return names[0];
  return qualifiedParts(nearest[0]!)
    .map((part) => part.replace(/<.*>$/, ""))
    .join("::");
}

function inherited(lineage: Entry[], attribute: number): string | undefined {
  return lineage.find((entry) => entry.field(attribute))?.text(attribute);
}

function qualifiedParts(entry: Entry): string[] {
  const parts: string[] = [];
  let scope: Entry | undefined = entry;
  for (let depth = 0; scope && depth < DEEPEST_NESTING; depth++) {
    const lineage: Entry[] = scope.lineage();
    const name = inherited(lineage, Attribute.name) ?? "";
    // The body of an OpenMP region is a function of its own, named after the symbol of the one it was written in.
    if (name.includes("._omp_") && parts.length === 0 && (isMangled(name) || !lineage.at(-1)!.parent)) return [name];
    if (scope.tag === Tag.module)
      parts.unshift(name.replace(/\..*/, "")); // a submodule is "module.submodule"
    else if (name && !name.includes("._omp_")) parts.unshift(name);
    else if (TYPE_TAGS.includes(scope.tag))
      parts.unshift(parts[0]?.startsWith("operator()") ? `{lambda#${lambdaNumber(scope)}}` : "{unnamed}");
    else if (depth === 0 && !name) return [];
    scope = lineage.at(-1)!.parent;
  }
  return parts;
}
