import { basename, dirname, join, resolve } from "node:path";
import { alternateLink, loadElf, type ModuleFiles, type OpenElf } from "../module-files.ts";
import { Attribute } from "./constants.ts";
import { DebugInfo, sectionsOf } from "./debug-info.ts";
import { DwarfPackage } from "./package.ts";
import type { Unit } from "./unit.ts";

/** A module's DWARF, with the parts that -gsplit-dwarf and dwz keep in other files. */
export class DwarfFiles {
  readonly main: DebugInfo;
  /** Files that were needed, but are missing or from another build. */
  readonly missing = new Set<string>();
  private readonly files: ModuleFiles;
  private readonly folder: string;
  private knownPackage: DwarfPackage | null | undefined;

  constructor(debug: OpenElf, files: ModuleFiles) {
    this.files = files;
    this.folder = dirname(debug.path);
    this.main = new DebugInfo(sectionsOf(debug.elf), this.openAlternate(debug));
  }

  /** The unit itself or, for a skeleton, its split unit. A skeleton alone has lines but no functions. */
  fullUnit(skeleton: Unit): Unit {
    const name = skeleton.root.text(Attribute.dwoName) ?? skeleton.root.text(Attribute.gnuDwoName);
    if (!name) return skeleton;
    const recorded = resolve(this.folder, skeleton.root.text(Attribute.compDir) ?? "", name);
    const loose = (path: string) => () => new DebugInfo(sectionsOf(loadElf(path), ".dwo"));
    const packed = () => this.package()?.member(skeleton.splitId);
    for (const open of [packed, loose(recorded), loose(join(this.folder, basename(name)))]) {
      try {
        const info = open();
        const units = info?.unitOffsets().map((offset) => info.unitAt(offset)) ?? [];
        for (const unit of units) unit.linked = skeleton;
        const unit = units.find(({ splitId }) => splitId === skeleton.splitId);
        if (unit) return unit;
      } catch {
        // Absent or damaged: the next place may have it.
      }
    }
    this.missing.add(recorded);
    return skeleton;
  }

  private package(): DwarfPackage | null {
    if (this.knownPackage === undefined) {
      this.knownPackage = null;
      const elf = this.files.openPackage();
      this.knownPackage = elf && new DwarfPackage(elf);
    }
    return this.knownPackage;
  }

  private openAlternate({ elf, path }: OpenElf): DebugInfo | null {
    const link = alternateLink(elf);
    if (!link) return null;
    const { name, buildId } = link;
    const alternate = this.files.openByBuildId(buildId, name, path);
    if (!alternate) this.missing.add(name);
    return alternate && new DebugInfo(sectionsOf(alternate));
  }
}
