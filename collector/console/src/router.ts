import { Cell, useCell } from "./cell";
import { BASE } from "./project";

export type Query = Record<string, string | number | null | undefined>;

/** Without the project's part of the path. */
function withinProject({ pathname, search }: { pathname: string; search: string }): string {
  return `${pathname.slice(BASE.length) || "/"}${search}`;
}

const here = () => new URL(location.origin + withinProject(location));
const address = new Cell(here());

/** `path` with those of the parameters that have a value. */
export function href(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return search.size ? `${path}?${search}` : path;
}

export function navigate(to: string): void {
  history.pushState(null, "", BASE + to);
  address.set(here());
}

let pendingWrite: number | undefined;

/** Changes parameters of this page without adding to the history. */
export function setQuery(changes: Query): void {
  const { pathname, searchParams } = address.get();
  const to = href(pathname, { ...Object.fromEntries(searchParams), ...changes });
  address.set(new URL(to, location.origin));
  // Browsers limit how often the history may change, and a held key passes that limit.
  clearTimeout(pendingWrite);
  const written = address.get();
  pendingWrite = setTimeout(() => {
    if (address.get() === written) history.replaceState(null, "", BASE + to);
  }, 100);
}

export function usePath(): string {
  return useCell(address).pathname;
}

export function useQuery(): Record<string, string | undefined> {
  return Object.fromEntries(useCell(address).searchParams);
}

/** Makes plain clicks on the console's own links change the view without loading the page. */
export function followLinks(): void {
  addEventListener("popstate", () => address.set(here()));
  addEventListener("click", (event) => {
    const link = event.target instanceof Element ? event.target.closest("a") : null;
    const modified = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
    if (!link || modified || link.target || link.download || link.origin !== location.origin)
      return;
    event.preventDefault();
    history.replaceState(null, "", BASE + address.get().pathname + address.get().search);
    navigate(withinProject(link));
  });
}
