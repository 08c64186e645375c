/** Names the fields that a chain of pointers passes through, such as `.sessions->users[]`, from a variable's type. */
import type { OffsetRange } from "../types.ts";
import { Attribute, FORTRAN_LANGUAGES, Form, Tag, TypeTag } from "./constants.ts";
import type { Entry } from "./entry.ts";
import { typeOf } from "./type-of.ts";

const DEEPEST_NESTING = 32;
const ELEMENTS = "[]";
const POINTERS = [TypeTag.pointer, TypeTag.reference, TypeTag.rvalueReference];
/** The insides of these libraries' types mean nothing to their users. */
const LIBRARIES = ["std", "__gnu_cxx", "boost", "absl", "Eigen", "alloc", "core", "hashbrown"];
const SMART_POINTER = /^(?:unique_ptr|shared_ptr|Box)</;
const CONTAINER = /^(?:vector|deque|(?:forward_)?list|array|queue|stack|valarray|Vec\w*|\w*(?:[mM]ap|[sS]et))</;

/** What a pointer's place is called within a value. With a `pointee`, the path can go on. */
interface Field {
  parts: string[];
  pointee?: Entry;
}

function isOfLibrary(type: Entry): boolean {
  let outermost = type;
  for (let depth = 0; outermost.parent && depth < DEEPEST_NESTING; depth++) outermost = outermost.parent;
  return outermost.tag === Tag.namespace && LIBRARIES.includes(outermost.text(Attribute.name) ?? "");
}

/** The members of a structure, and its base classes, by their offsets. */
function membersOf(type: Entry): { entry: Entry; offset: number }[] {
  const members = type.children().flatMap((entry) => {
    const place = entry.field(Attribute.dataMemberLocation);
    const isMember = entry.tag === TypeTag.member || entry.tag === TypeTag.inheritance;
    return isMember && place && place.form !== Form.exprloc && place.form !== Form.block1
      ? { entry, offset: place.value }
      : [];
  });
  return members.sort((a, b) => a.offset - b.offset);
}

function fieldAt(outer: Entry, [first, last]: OffsetRange, isFortran: boolean): Field {
  const parts: string[] = [];
  for (let type: Entry | undefined = outer, depth = 0; type && depth < DEEPEST_NESTING; depth++) {
    if (POINTERS.includes(type.tag)) return { parts, pointee: first === 0 ? typeOf(type) : undefined };
    // An allocatable array is a descriptor, whose one pointer leads to the array itself.
    if (type.tag === TypeTag.array) return { parts: isFortran ? parts : [...parts, ELEMENTS] };
    if (type.tag !== Tag.structureType && type.tag !== Tag.classType) break;
    if (isOfLibrary(type)) {
      const name = type.text(Attribute.name) ?? "";
      const argument = SMART_POINTER.test(name)
        ? type.children().find(({ tag }) => tag === TypeTag.parameter)
        : undefined;
      return { parts: CONTAINER.test(name) ? [...parts, ELEMENTS] : parts, pointee: argument && typeOf(argument) };
    }
    const members = membersOf(type);
    const member = members.findLast(({ offset }) => offset <= first);
    if (!member || members.some(({ offset }) => offset > first && offset <= last)) break;
    const name = member.entry.text(Attribute.name);
    if (name) parts.push(`${isFortran ? "%" : "."}${name}`);
    [first, last, type] = [first - member.offset, last - member.offset, typeOf(member.entry)];
  }
  return { parts };
}

/** `steps` are where each pointer lies: the first in the variable, and each other where the one before points. */
export function fieldPath(variable: Entry, steps: OffsetRange[]): string[] {
  const isFortran = FORTRAN_LANGUAGES.includes(variable.unit.root.number(Attribute.language) ?? 0);
  const path: string[] = [];
  const passed = new Set<string | undefined>();
  let type = typeOf(variable);
  for (const [index, step] of steps.entries()) {
    // What a pointer to a class with virtual functions leads to may be of a derived class.
    if (!type || (index > 0 && type.field(Attribute.containingType))) break;
    const bytes = type.number(Attribute.byteSize);
    const isArray = index > 0 && (POINTERS.includes(type.tag) || step[1] >= (bytes ?? Number.POSITIVE_INFINITY));
    if (isArray) return [...path, ELEMENTS];
    const { parts, pointee } = fieldAt(type, step, isFortran);
    // The nodes of a list or a tree gather at the pointer to its first.
    if (index > 0) passed.add(type.text(Attribute.name));
    if (pointee?.text(Attribute.name) && passed.has(pointee.text(Attribute.name))) break;
    path.push(...parts.map((part, at) => (index > 0 && at === 0 ? part.replace(/^\./, "->") : part)));
    type = pointee;
  }
  return path;
}
