import { type Cell, csvLines } from "../../csv.ts";

export type Rows = Record<string, Cell>[];

export function download(name: string, type: string, text: string): void {
  const url = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

export function asCsv(rows: Rows): string {
  const names = [...new Set(rows.flatMap(Object.keys))];
  return csvLines([names, ...rows.map((row) => names.map((name) => row[name]))]);
}

const SVG = "http://www.w3.org/2000/svg";
const INLINED = `fill fill-opacity stroke stroke-width stroke-dasharray stroke-opacity opacity font-family font-size
  font-weight text-anchor paint-order`.split(/\s+/);
const MARGIN = 16;
const LINE = 20;

/** The charts and legend within `area`, with their looks written into them so that they stand alone. */
export function asSvg(title: string, area: HTMLElement): string {
  const page = getComputedStyle(document.body);
  const root = document.createElementNS(SVG, "svg");
  const add = (tag: string, attributes: Record<string, Cell>, text = ""): Element => {
    const element = root.appendChild(document.createElementNS(SVG, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
    element.textContent = text;
    return element;
  };
  const font = { "font-family": page.fontFamily, "font-size": 12, fill: page.color };
  add("rect", { width: "100%", height: "100%", fill: getComputedStyle(area.closest(".card")!).backgroundColor });
  add("text", { ...font, x: MARGIN, y: MARGIN + 10, "font-weight": 600 }, title);
  let [width, y] = [400, MARGIN + LINE];
  for (const chart of area.querySelectorAll<SVGSVGElement>("svg.chart")) {
    const copy = root.appendChild(standalone(chart));
    copy.setAttribute("x", String(MARGIN));
    copy.setAttribute("y", String(y));
    width = Math.max(width, chart.width.baseVal.value);
    y += chart.height.baseVal.value + LINE;
  }
  for (const swatch of area.querySelectorAll(".legend .swatch")) {
    add("rect", { x: MARGIN, y: y + 2, width: 10, height: 10, fill: getComputedStyle(swatch).backgroundColor });
    add("text", { ...font, x: MARGIN + 16, y: y + 11 }, swatch.nextElementSibling?.textContent ?? "");
    y += LINE;
  }
  root.setAttribute("width", String(width + 2 * MARGIN));
  root.setAttribute("height", String(y));
  // XML has no way to write most control characters.
  return new XMLSerializer().serializeToString(root).replace(/\p{Cc}/gu, " ");
}

function standalone(chart: SVGSVGElement): SVGSVGElement {
  const copy = chart.cloneNode(true) as SVGSVGElement;
  const originals = chart.querySelectorAll("*");
  for (const [index, element] of copy.querySelectorAll("*").entries()) {
    const style = getComputedStyle(originals[index]!);
    for (const name of INLINED) element.setAttribute(name, style.getPropertyValue(name));
    for (const name of ["class", "style", "href"]) element.removeAttribute(name);
  }
  copy.removeAttribute("class");
  copy.setAttribute("overflow", "visible");
  return copy;
}
