import { Attribute, TypeTag } from "./constants.ts";
import type { Entry } from "./entry.ts";

const DEEPEST_NESTING = 32;
const ALIASES = [TypeTag.typedef, TypeTag.const, TypeTag.volatile, TypeTag.restrict, TypeTag.atomic];

function withoutAliases(type: Entry | undefined): Entry | undefined {
  for (let depth = 0; type && ALIASES.includes(type.tag); depth++) {
    type = depth < DEEPEST_NESTING ? type.reference(Attribute.type) : undefined;
  }
  return type;
}

/** What a variable is, a function returns or a pointer points to, past typedefs and qualifiers. Undefined for void. */
export function typeOf(entry: Entry): Entry | undefined {
  return withoutAliases(
    entry
      .lineage()
      .find((each) => each.field(Attribute.type))
      ?.reference(Attribute.type),
  );
}
