export const STATES = ["open", "ignored", "fixed"];
export const CATEGORIES = ["user", "provider", "harness", "model", "unknown"];
