/** Tells a program's own wrappers of the allocator from the functions that allocate for themselves. */
import { Attribute, INTEGER_ENCODINGS, Tag, TypeTag } from "./constants.ts";
import type { Entry } from "./entry.ts";
import { typeOf } from "./type-of.ts";

const ALLOCATOR_NAME = /alloc|memalign/i;
const MEMORY_CLASS = /^(?:Memory(?:Manager|Pool)?|Allocator)$/;
const MOST_INDIRECTIONS = 8;

/**
 * A wrapper is named like an allocator, is told a size, and hands back one block of raw memory: of void, of numbers or
 * of its template's argument. So `T* Allocate(size_t)` and `int alloc(void**, size_t)` are wrappers, while
 * `Node* alloc_node(int key)` and `void Grid::allocate(int n)` are not. Undefined for a function with another name, and
 * where DWARF has no types, as with -g1.
 */
export function isWrapper(entry: Entry): boolean | undefined {
  const lineage = entry.lineage().filter(({ tag }) => tag === Tag.subprogram);
  const declaration = lineage.at(-1);
  if (!declaration) return undefined;
  const { parent } = declaration;
  const owner = parent?.tag === Tag.classType || parent?.tag === Tag.structureType ? parent : undefined;
  if (!ALLOCATOR_NAME.test(bareName(declaration)) && !(owner && MEMORY_CLASS.test(bareName(owner)))) return undefined;

  const result = typeOf(entry);
  const parameters = childTypes([declaration], TypeTag.formalParameter).map(pastReference);
  if (!result && parameters.length === 0) return undefined;
  const generics = childTypes(owner ? [...lineage, owner] : lineage, TypeTag.parameter);
  const isGeneric = (type: Entry): boolean =>
    generics.some(({ unit, position }) => unit.offset === type.unit.offset && position === type.position);
  const isRaw = (type: Entry | undefined): boolean =>
    isDescriptor(type) || pointsTo(type, (target) => !target || target.tag === TypeTag.base || isGeneric(target));

  // A template knows the size of one element without being told.
  if (pointsTo(result, (target) => target !== undefined && isGeneric(target))) return true;
  if (!parameters.some(({ type }) => INTEGER_ENCODINGS.includes(type?.number(Attribute.encoding) ?? 0))) return false;
  const outputs = parameters.filter(
    ({ type, isReference }) =>
      isDescriptor(type) || (isReference ? isRaw(type) : type?.tag === TypeTag.pointer && isRaw(typeOf(type))),
  );
  return isRaw(result) || outputs.length === 1;
}

const bareName = (entry: Entry): string => (entry.text(Attribute.name) ?? "").replace(/<.*/, "");

function childTypes(entries: Entry[], tag: number): Entry[] {
  return entries.flatMap((entry) => entry.children().flatMap((child) => (child.tag === tag && typeOf(child)) || []));
}

function pastReference(type: Entry): { type: Entry | undefined; isReference: boolean } {
  const isReference = type.tag === TypeTag.reference;
  return { type: isReference ? typeOf(type) : type, isReference };
}

/** Fortran's allocatable array, or its pointer to one. */
function isDescriptor(type: Entry | undefined): boolean {
  return (type?.field(Attribute.allocated) ?? type?.field(Attribute.associated)) !== undefined;
}

/** Through any number of pointers. */
function pointsTo(type: Entry | undefined, fits: (target: Entry | undefined) => boolean): boolean {
  for (let depth = 0; type?.tag === TypeTag.pointer && depth < MOST_INDIRECTIONS; depth++) {
    type = typeOf(type);
    if (fits(type)) return true;
  }
  return false;
}
