import { Cell } from "../cell";

const KEY = "spanwarden.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

function apply(): { dark: boolean } {
  const chosen = localStorage.getItem(KEY);
  const dark = chosen ? chosen === "dark" : system.matches;
  document.documentElement.style.colorScheme = dark ? "dark" : "light";
  return { dark };
}

export const theme = new Cell(apply());
system.addEventListener("change", () => theme.set(apply()));

/** Switching back to the system's choice follows the system again. */
export function switchTheme(): void {
  const dark = !theme.get().dark;
  if (dark === system.matches) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, dark ? "dark" : "light");
  theme.set(apply());
}
