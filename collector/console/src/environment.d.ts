declare module "*.css";

/** Newer than TypeScript's library; absent from older browsers. */
interface JSON {
  rawJSON?(source: string): object;
}
