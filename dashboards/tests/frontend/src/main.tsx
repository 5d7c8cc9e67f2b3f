// Draws the dashboard at /d/UID, with the time range and variables of the URL.

import { EventBusSrv, ThemeContext } from "@grafana/data";
import { initPluginTranslations } from "@grafana/i18n";
import { config, LocationServiceProvider, locationService, setAppEvents } from "@grafana/runtime";
import { UrlSyncContextProvider } from "@grafana/scenes";
import { GlobalStyles, PortalContainer } from "@grafana/ui";
import { createRoot } from "react-dom/client";
import { BrowserRouter } from "react-router-dom";
import { connect } from "./datasource";
import { registerPanels } from "./panels";
import { report } from "./report";
import { toScene } from "./scene";

const { dashboard, dataSource } = await (await fetch(`/model${location.pathname}`)).json();
await initPluginTranslations("grafana");
setAppEvents(new EventBusSrv());
registerPanels();
const scene = toScene(dashboard);
connect(dataSource, scene);
Object.assign(window, { report: () => report(scene) });

createRoot(document.body.appendChild(document.createElement("main"))).render(
  <ThemeContext.Provider value={config.theme2}>
    <GlobalStyles />
    <LocationServiceProvider service={locationService}>
      <h1 style={{ font: "500 18px Inter", margin: "0 0 12px" }}>{dashboard.title}</h1>
      <BrowserRouter>
        <UrlSyncContextProvider scene={scene}>
          <scene.Component model={scene} />
        </UrlSyncContextProvider>
      </BrowserRouter>
    </LocationServiceProvider>
    <PortalContainer />
  </ThemeContext.Provider>,
);
