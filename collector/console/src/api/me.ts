import { Cell } from "../cell";
import { BASE, baseOf, PROJECT } from "../project";
import type { Me } from "./schema";
import { type Login, logins } from "./tokens";

/** Who reads this console, by their cookie or their read token. */
export const me = new Cell<Me | null>(null);

async function whoIs(login: Login | null): Promise<Me | null> {
  const headers: HeadersInit = login ? { authorization: `Bearer ${login.token}` } : {};
  const reply = await fetch(`${BASE}/api/v1/me`, { headers, cache: "no-store" }).catch(() => null);
  return reply?.ok ? reply.json() : null;
}

export async function refreshMe(): Promise<void> {
  const found = await whoIs(logins.read.get());
  const home = found?.project;
  if (home && home !== PROJECT)
    location.replace(baseOf(home) + location.pathname + location.search);
  else if (found) me.set(found);
}

/** A named token's decisions are recorded under its own name, whatever was typed. */
async function nameOperator(): Promise<void> {
  const login = logins.operate.get();
  const name = login && (await whoIs(login))?.name;
  if (name && name !== login.name && login === logins.operate.get()) {
    logins.operate.set({ ...login, name });
  }
}

export function followMe(): void {
  logins.read.watchers.add(refreshMe);
  logins.operate.watchers.add(nameOperator);
  void refreshMe();
}

/** With `afresh`, the provider asks who it is even if it remembers an account. */
export function signInPath(afresh: boolean, next = location.pathname + location.search): string {
  return `/auth/sign-in?${new URLSearchParams({ next, afresh: String(afresh) })}`;
}

export async function signOut(): Promise<void> {
  const headers = { "spanwarden-project": PROJECT };
  const reply = await fetch("/api/v1/sign-out", { method: "POST", headers });
  if (!reply.ok) throw new Error(`You are still signed in: HTTP ${reply.status}`);
  logins.read.set(null);
  logins.operate.set(null);
  location.assign("/sign-in");
}
