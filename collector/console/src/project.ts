import { options } from "preact";

/** What every path of this project's console and API starts with. Empty in the default project. */
export const BASE = /^\/p\/[^/]+/.exec(location.pathname)?.[0] ?? "";
export const PROJECT = BASE.slice("/p/".length) || "default";

export function baseOf(project: string): string {
  return project === "default" ? "" : `/p/${project}`;
}

/** Views write their links as in the default project, and this keeps them within the current one. */
export function keepLinksInProject(): void {
  const next = options.vnode;
  options.vnode = (vnode) => {
    const props: { href?: unknown; children?: unknown } = vnode.props;
    const { href } = props;
    if (vnode.type === "a" && typeof href === "string" && /^\/(?!p\/)/.test(href)) {
      props.href = BASE + href;
    }
    next?.(vnode);
  };
}
