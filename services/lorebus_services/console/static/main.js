import "./forms.js";
import "./keys.js";
import "./live.js";
import "./time.js";

// Every address is a whole page, so going back is a matter of loading it. A jump within it is not.
const page = () => location.pathname + location.search;
let shown = page();
document.addEventListener("swapped", () => (shown = page()));
addEventListener("popstate", () => page() !== shown && location.reload());

// A page that is slow to come shows the same bar as a slow update.
addEventListener("beforeunload", () => document.body.classList.add("loading"));
addEventListener("pageshow", () => document.body.classList.remove("loading"));
