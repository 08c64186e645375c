import type { SourcePlace } from "../types.ts";
import type { Abbreviation } from "./abbreviations.ts";
import { Attribute, Form } from "./constants.ts";
import type { Unit } from "./unit.ts";

const INDEXED_ADDRESS_FORMS = new Set<number>([
  Form.addrx,
  Form.addrx1,
  Form.addrx2,
  Form.addrx3,
  Form.addrx4,
  Form.gnuAddrIndex,
]);
const REFERENCES_BEYOND_UNIT = new Set<number>([Form.refAddr, Form.dwarf2RefAddr, Form.gnuRefAlt]);
/** Real chains have three or four links; a corrupt one may be a circle. */
const LONGEST_LINEAGE = 8;

/** A debugging information entry (DIE). */
export class Entry {
  readonly unit: Unit;
  readonly position: number;
  private readonly layout: Abbreviation;
  private readonly values: number[];

  constructor(unit: Unit, position: number, layout: Abbreviation, values: number[]) {
    this.unit = unit;
    this.position = position;
    this.layout = layout;
    this.values = values;
  }

  get tag(): number {
    return this.layout.tag;
  }

  get hasChildren(): boolean {
    return this.layout.hasChildren;
  }

  get parent(): Entry | undefined {
    return this.unit.parentOf(this.position);
  }

  children(): Entry[] {
    return this.unit.childrenOf(this.position);
  }

  field(attribute: number): { form: number; value: number } | undefined {
    const index = this.layout.attributes.indexOf(attribute);
    return index < 0 ? undefined : { form: this.layout.forms[index]!, value: this.values[index]! };
  }

  number(attribute: number): number | undefined {
    return this.field(attribute)?.value;
  }

  text(attribute: number): string | undefined {
    const field = this.field(attribute);
    return field && this.unit.text(field.form, field.value, this.unit.buffer);
  }

  /** Undefined also when the attribute holds a length instead. */
  address(attribute: number): number | undefined {
    const field = this.field(attribute);
    if (field && INDEXED_ADDRESS_FORMS.has(field.form)) return this.unit.indexedAddress(field.value);
    return field?.form === Form.addr ? field.value : undefined;
  }

  /** This entry, then those it inherits attributes from, ending with the declaration. */
  lineage(): Entry[] {
    const entries: Entry[] = [];
    for (let entry: Entry | undefined = this; entry && entries.length < LONGEST_LINEAGE; ) {
      entries.push(entry);
      entry = entry.reference(Attribute.abstractOrigin) ?? entry.reference(Attribute.specification);
    }
    return entries;
  }

  /** Where this function or variable is defined. A definition repeats only what differs from its declaration. */
  definedAt(): SourcePlace | undefined {
    const lineage = this.lineage();
    const withFile = lineage.find((entry) => entry.field(Attribute.declFile));
    const line = lineage.find((entry) => entry.field(Attribute.declLine))?.number(Attribute.declLine);
    return withFile?.unit.lines?.place(withFile.number(Attribute.declFile), line);
  }

  reference(attribute: number): Entry | undefined {
    const field = this.field(attribute);
    if (!field || field.form === Form.refSig8) return undefined;
    if (!REFERENCES_BEYOND_UNIT.has(field.form)) return this.unit.entryAt(field.value);
    const { info } = this.unit;
    const unit = (field.form === Form.gnuRefAlt ? info.alternate : info)?.unitAround(field.value);
    return unit?.entryAt(field.value - unit.offset);
  }
}
