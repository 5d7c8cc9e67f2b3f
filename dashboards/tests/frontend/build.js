// Bundles src/ into target/grafana-frontend.

import { build } from "esbuild";

const OPTIONS = "@grafana/schema/dist/esm/raw/composable";

await build({
  entryPoints: ["src/main.tsx"],
  outdir: "../../../target/grafana-frontend",
  bundle: true,
  minify: true,
  format: "esm",
  jsx: "automatic",
  define: { global: "window" },
  alias: {
    "react-router-dom-v5-compat": "react-router-dom",
    // The scenes' panel builders, which are not used here, import a name that has left this file.
    [`${OPTIONS}/table/panelcfg/x/TablePanelCfg_types.gen`]: `${OPTIONS}/stat/panelcfg/x/StatPanelCfg_types.gen`,
  },
  logLevel: "error",
});
