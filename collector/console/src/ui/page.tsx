import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import type { Reply } from "../api/use-api";
import { Cell } from "../cell";
import { Icon, type IconName } from "./icon";

/** What the tab's title says of the page. */
export const pageTitle = new Cell("");

interface PageProps {
  title: string;
  parent?: { title: string; href: string };
  actions?: ComponentChildren;
  /** The page fills the window, and its parts scroll by themselves. */
  fixed?: boolean;
  children: ComponentChildren;
}

export function Page({ title, parent, actions, fixed, children }: PageProps) {
  useEffect(() => pageTitle.set(title), [title]);
  return (
    <>
      <header class="page-head">
        {parent && (
          <a class="crumb" href={parent.href}>
            {parent.title}
          </a>
        )}
        <h1 title={title}>{title}</h1>
        <div class="actions">{actions}</div>
      </header>
      <div class={fixed ? "page fixed" : "page"}>{children}</div>
    </>
  );
}

export function Card({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div class="actions">{aside}</div>
      </header>
      {children}
    </section>
  );
}

export function Section({
  title,
  aside,
  children,
}: {
  title: string;
  aside?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="section" aria-label={title}>
      <header>
        <h3>{title}</h3>
        {aside}
      </header>
      {children}
    </section>
  );
}

export function Empty({
  icon,
  title,
  children,
}: {
  icon: IconName;
  title: string;
  children?: ComponentChildren;
}) {
  return (
    <div class="empty">
      <Icon name={icon} />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

export function Callout({
  tone,
  children,
}: {
  tone: "warning" | "critical" | "accent";
  children: ComponentChildren;
}) {
  return (
    <div class={`callout ${tone}`} role={tone === "critical" ? "alert" : "note"}>
      <Icon name="warning" />
      <div>{children}</div>
    </div>
  );
}

/** Shows an answer once it is there. If a later reading fails, the old answer stays under the error. */
export function Loaded<T>({
  reply,
  children,
}: {
  reply: Reply<T>;
  children: (data: T) => ComponentChildren;
}) {
  const { data, error } = reply;
  return (
    <>
      {error && (
        <Callout tone="critical">
          {error.message} {data !== undefined && "What follows may be out of date."}
        </Callout>
      )}
      {data !== undefined ? children(data) : !error && <div class="loading">Loading…</div>}
    </>
  );
}

/** Names and values. A row without a value is left out. */
export function Facts({ rows }: { rows: Record<string, ComponentChildren> }) {
  const given = Object.entries(rows).filter(([, value]) => value);
  return (
    <dl class="facts">
      {given.map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
