declare module "*.css";

declare module "*/LICENSE" {
  const text: string;
  export default text;
}

/** Newer than TypeScript's library; absent from older browsers. */
interface JSON {
  rawJSON?(source: string): object;
}
