import { BASE, PROJECT } from "../project";
import { me } from "./me";
import { askFor, type Login, locked, logins } from "./tokens";

export class ApiError extends Error {
  /** 0 if the collector gave no answer. */
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

/** The person closed the token dialog, so nothing was done. */
export class Declined extends Error {}

/** Whether somebody has touched the page since its last request. Polling alone keeps no session alive. */
let isAttended = true;
for (const event of ["pointermove", "pointerdown", "keydown", "wheel"]) {
  const attend = () => {
    isAttended = true;
  };
  addEventListener(event, attend, { capture: true, passive: true });
}

async function send(path: string, login: Login | null, init: RequestInit): Promise<Response> {
  const headers = new Headers(init.headers);
  if (login) headers.set("authorization", `Bearer ${login.token}`);
  if (!isAttended) headers.set("spanwarden-unattended", "1");
  isAttended = false;
  const response = await fetch(`${BASE}/api/v1${path}`, {
    ...init,
    headers,
    cache: "no-store",
  }).catch(() => {
    throw new ApiError(0, "The collector does not answer.");
  });
  if (response.ok || response.status === 401) return response;
  const reply = await response.json().catch(() => null);
  throw new ApiError(response.status, reply?.error ?? `HTTP ${response.status}`);
}

/** A GET under `/api/v1`. It asks for the read token if the collector wants one. */
export async function read(path: string, init: RequestInit = {}): Promise<Response> {
  for (;;) {
    const login = logins.read.get();
    const response = await send(path, login, init);
    if (response.status !== 401) return response;
    const replaced = logins.read.get() !== null && logins.read.get() !== login;
    if (!replaced && (locked.get() || !(await askFor("read", login !== null)))) {
      throw new ApiError(401, "This needs the read token.");
    }
  }
}

/** Parses JSON. An integer too long for a double, such as an id among arguments, keeps its digits. */
export function parseExactly<T>(text: string): T {
  if (!/(^|[:,[])\s*-?\d{16}/.test(text)) return JSON.parse(text);
  return JSON.parse(text, (_key, value, context?: { source?: string }) => {
    const rounded = Number.isInteger(value) && !Number.isSafeInteger(value);
    return rounded && context?.source && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
  });
}

/** Parses JSON whose numbers must go back as they came: to a tool, `20.0` may not be `20`. */
export function parseAsWritten<T>(text: string): T {
  return JSON.parse(text, (_key, value, context?: { source?: string }) => {
    const source = typeof value === "number" && context?.source;
    return source && source !== String(value) && JSON.rawJSON ? JSON.rawJSON(source) : value;
  });
}

export async function get<T>(path: string, signal?: AbortSignal): Promise<T> {
  const parse = path.startsWith("/holds") ? parseAsWritten : parseExactly;
  return parse(await (await read(path, { signal })).text());
}

/** Acts as the operator. Unless the reader is a named one, a token is asked for the first time. */
export async function operate(
  method: string,
  path: string,
  body: (by: string) => object | undefined,
): Promise<Response> {
  // Naming the project keeps another project's token from acting in its own.
  const headers = { "content-type": "application/json", "spanwarden-project": PROJECT };
  const actAs = (login: Login | null, name: string) =>
    send(path, login, { method, headers, body: JSON.stringify(body(name)) });
  const reader = me.get();
  if (reader?.can_operate && reader.name) {
    const response = await actAs(logins.read.get(), reader.name);
    if (response.status !== 401) return response;
  }
  let login = logins.operate.get() ?? (await askFor("operate", false));
  while (login) {
    const response = await actAs(login, login.name || "operator");
    if (response.status !== 401) return response;
    login = await askFor("operate", true);
  }
  throw new Declined();
}

/** Saves a reply as a file. A plain link could not carry the token. */
export async function download(path: string): Promise<void> {
  const response = await read(path);
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob());
  link.download =
    /filename="(.+)"/.exec(response.headers.get("content-disposition") ?? "")?.[1] ?? "download";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
