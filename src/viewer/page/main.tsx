import { render } from "preact";
import { App } from "./app.tsx";
import { embedded } from "./client.ts";

if (embedded?.start && !location.hash) location.replace(`#${embedded.start}`);
render(<App />, document.body.appendChild(Object.assign(document.createElement("div"), { className: "app" })));
