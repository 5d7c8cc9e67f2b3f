import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { useKeys } from "../keys";
import { href, navigate, setQuery, usePath, useQuery } from "../router";
import { Icon } from "../ui/icon";
import { VirtualList } from "../ui/virtual-list";

export interface Column<T> {
  title: string;
  /** Classes, which give the column its width and alignment. */
  look: string;
  cell: (item: T) => ComponentChildren;
  /** The value of `sort` that a click on its title sets. */
  sort?: string;
}

interface Props<T> {
  items: T[];
  columns: Column<T>[];
  linkOf: (item: T) => string;
  /** A second line for each row. */
  note?: (item: T) => ComponentChildren;
  onNearEnd?: () => void;
}

/** The row by which a list was last left, to which going back returns. */
let left: { list: string; link: string } | undefined;

function SortButton({ title, sort, chosen }: { title: string; sort: string; chosen: boolean }) {
  return (
    <button
      type="button"
      title={chosen ? "Back to the newest first" : "Sort by this"}
      aria-pressed={chosen}
      onClick={() => setQuery({ sort: chosen ? null : sort })}
    >
      {chosen && <Icon name="down" />}
      {title}
    </button>
  );
}

/** A long table whose rows are links, which `j`, `k` and Enter also follow. */
export function LinkTable<T>({ items, columns, linkOf, note, onNearEnd }: Props<T>) {
  // By link and not by index, since new rows arrive at the top.
  const query = useQuery();
  const here = href(usePath(), query);
  const [current, setCurrent] = useState(left?.list === here ? left.link : undefined);
  const open = (link: string) => {
    left = { list: here, link };
  };
  const index = current ? items.findIndex((item) => linkOf(item) === current) : -1;
  const move = (by: number) => {
    const item = items[index + by];
    if (item) setCurrent(linkOf(item));
  };
  const enter = () => {
    if (!current) return;
    open(current);
    navigate(current);
  };
  useKeys({ j: () => move(1), k: () => move(-1), Enter: enter });
  const shown = columns.map((it) =>
    it.sort && it.sort === query.sort ? { ...it, look: `${it.look} sorted` } : it,
  );
  return (
    <div class="link-table">
      <div class="row head">
        {shown.map(({ title, look, sort }) => (
          <span key={title} class={look}>
            {sort ? <SortButton title={title} sort={sort} chosen={query.sort === sort} /> : title}
          </span>
        ))}
      </div>
      <VirtualList items={items} rowHeight={note ? 54 : 36} reveal={index} onNearEnd={onNearEnd}>
        {(item, at) => (
          <a
            key={linkOf(item)}
            class="row"
            href={linkOf(item)}
            aria-current={at === index}
            onClick={() => open(linkOf(item))}
          >
            {shown.map(({ title, look, cell }) => (
              <span key={title} class={look}>
                {cell(item)}
              </span>
            ))}
            {note && <span class="found title muted">{note(item)}</span>}
          </a>
        )}
      </VirtualList>
    </div>
  );
}
