import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { type Refresh, useApi } from "../api/use-api";
import { href, type Query } from "../router";
import { More } from "./more";
import { Loaded } from "./page";

interface Props<T> {
  path: string;
  query: Query;
  refresh: Refresh<T>;
  children: (page: T, isFirst: boolean) => ComponentChildren;
}

interface Continued {
  next_cursor?: string | null;
}

/** Each page starts where the one above ends now, so a list that changes shows no gap or repeat. */
function PageOf<T extends Continued>({ cursor, ...props }: Props<T> & { cursor?: string }) {
  const { path, query, refresh, children } = props;
  const [more, setMore] = useState(false);
  const reply = useApi<T>(href(path, { ...query, cursor }), refresh);
  const shown = useRef<T | undefined>(undefined);
  shown.current = reply.data ?? shown.current;
  return (
    <Loaded reply={{ ...reply, data: shown.current }}>
      {(page) => (
        <>
          {children(page, !cursor)}
          {page.next_cursor &&
            (more ? (
              <PageOf {...props} cursor={page.next_cursor} />
            ) : (
              <More read={() => setMore(true)} />
            ))}
        </>
      )}
    </Loaded>
  );
}

/** A list that the API gives a page at a time, by `cursor` and `next_cursor`. */
export function Paged<T extends Continued>(props: Props<T>) {
  return <PageOf key={href(props.path, props.query)} {...props} />;
}
