/** The page as one HTML document, which loads nothing from anywhere. */
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE_ROOT } from "../package-root.ts";
import { EMBEDDED_ID, type Embedded } from "./embedded.ts";

const built = (name: string): string => readFileSync(join(PACKAGE_ROOT, "dist", name), "utf8");
const hash = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

const ICON = `data:image/svg+xml,${encodeURIComponent(
  '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><rect width="16" height="16" rx="4" fill="#1769c4"/><path d="M3 13V9h3V6h4v2h3v5z" fill="#fff"/><path d="M3 4h10" stroke="#fff"/></svg>',
)}`;

/** Without a `<`, no text can end the element that holds it. */
const inertJson = (value: unknown): string => JSON.stringify(value).replaceAll("<", "\\u003c");

/** Without `embedded` the page asks its server. */
export function viewerDocument(embedded?: Embedded): string {
  const script = built("viewer.js");
  const style = built("viewer.css");
  // Only these two may run, so that even a slip in the page could not turn a profile's text into code.
  const policy = [
    "default-src 'none'",
    `script-src ${hash(script)}`,
    `style-src ${hash(style)}`,
    "img-src data:",
    `connect-src ${embedded === undefined ? "'self'" : "'none'"}`,
    "base-uri 'none'",
    "form-action 'none'",
  ];
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Tidemark</title>
<link rel="icon" href="${ICON}">
<style>${style}</style>
</head>
<body>
<noscript>Tidemark's viewer needs JavaScript. \`tidemark report\` prints the profile as text.</noscript>
${embedded === undefined ? "" : `<script type="application/json" id="${EMBEDDED_ID}">${inertJson(embedded)}</script>`}
<script>${script}</script>
</body>
</html>
`;
}
