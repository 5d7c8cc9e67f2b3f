import type { ComponentChildren } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { useSize } from "./size";

const SPARE_ROWS = 8;

interface Props<T> {
  items: T[];
  rowHeight: number;
  /** The index of a row to bring into view. */
  reveal?: number;
  /** Stay at the end as rows are added, unless the person has scrolled away from it. */
  follow?: boolean;
  onNearEnd?: () => void;
  children: (item: T, index: number) => ComponentChildren;
}

/** Rows of one height, of which only those in view are in the document. */
export function VirtualList<T>({
  items,
  rowHeight,
  reveal = -1,
  follow,
  onNearEnd,
  children,
}: Props<T>) {
  const scroller = useRef<HTMLDivElement>(null);
  const { height } = useSize(scroller);
  const [top, setTop] = useState(0);
  const lastLength = useRef(items.length);
  const first = Math.max(0, Math.floor(top / rowHeight) - SPARE_ROWS);
  const end = Math.min(items.length, Math.ceil((top + height) / rowHeight) + SPARE_ROWS);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element || reveal < 0) return;
    const rowTop = reveal * rowHeight;
    const lowest = rowTop + 2 * rowHeight - element.clientHeight;
    element.scrollTop = Math.min(Math.max(element.scrollTop, lowest), rowTop - rowHeight);
    setTop(element.scrollTop);
  }, [reveal, rowHeight]);

  useLayoutEffect(() => {
    const element = scroller.current;
    const wasAtEnd =
      element && element.scrollTop + element.clientHeight >= (lastLength.current - 1) * rowHeight;
    if (follow && wasAtEnd) element.scrollTop = element.scrollHeight;
    lastLength.current = items.length;
  }, [items.length, follow, rowHeight]);

  useEffect(() => {
    if (end === items.length) onNearEnd?.();
  }, [end, items.length, onNearEnd]);

  return (
    <div class="virtual" ref={scroller} onScroll={(event) => setTop(event.currentTarget.scrollTop)}>
      <div
        style={{
          height: `${items.length * rowHeight}px`,
          paddingTop: `${first * rowHeight}px`,
          "--row": `${rowHeight}px`,
        }}
      >
        {items.slice(first, end).map((item, index) => children(item, first + index))}
      </div>
    </div>
  );
}
