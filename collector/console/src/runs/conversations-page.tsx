import { useEffect } from "preact/hooks";
import type { Conversation, ConversationList } from "../api/schema";
import { named } from "../api/use-api";
import { itemsOf, usePages } from "../api/use-pages";
import { count, short, spent } from "../format";
import { href } from "../router";
import { Flags, Health, Risk, SourceBadge } from "../ui/badges";
import { Empty, Loaded, Page } from "../ui/page";
import { Ago } from "../ui/time";
import { Filters, useFilter } from "./filters";
import { type Column, LinkTable } from "./link-table";
import { lastConversations, transcriptPath } from "./transcript-page";

const PAGE = 200;

const COLUMNS: Column<Conversation>[] = [
  {
    title: "First task",
    look: "wide",
    cell: (it) => (
      <>
        <span class="title">{it.title || it.conversation_id}</span>
        <SourceBadge source={it.source} />
        <span class="grow" />
        <Flags flags={it.flags.slice(0, 3)} />
      </>
    ),
  },
  { title: "Agent", look: "name", cell: (it) => it.agent },
  { title: "User", look: "name optional muted", cell: (it) => it.user },
  { title: "Runs", look: "number", cell: (it) => count(it.runs) },
  { title: "Highest risk", look: "number medium", cell: (it) => <Risk risk={it.risk} /> },
  { title: "Lowest health", look: "number medium", cell: (it) => <Health health={it.health} /> },
  { title: "Tokens", look: "number optional", cell: (it) => short(it.tokens) },
  { title: "Cost", look: "number optional", cell: (it) => spent(it) },
  { title: "Last run", look: "number medium muted", cell: (it) => <Ago time={it.last_time} /> },
];

export function ConversationsPage() {
  const filter = useFilter();
  useEffect(() => lastConversations.set(href("/conversations", filter)));
  const reply = usePages<ConversationList>(
    "/conversations",
    { ...filter, limit: PAGE },
    { on: named("run"), gapMs: 3000, everyMs: 60_000 },
  );
  const conversations = itemsOf(
    reply.pages.map((page) => page.conversations),
    (it) => it.conversation_id,
  );
  return (
    <Page title="Conversations" fixed>
      <Filters />
      <Loaded reply={reply}>
        {() =>
          conversations.length ? (
            <LinkTable
              items={conversations}
              columns={COLUMNS}
              linkOf={(it) => transcriptPath(it.conversation_id)}
              onNearEnd={reply.more}
            />
          ) : Object.keys(filter).length > 0 ? (
            <Empty icon="conversation" title="No conversation matches these filters" />
          ) : (
            <Empty icon="conversation" title="No conversations">
              Runs that share a <code>gen_ai.conversation.id</code> or a session id form a
              conversation.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}
