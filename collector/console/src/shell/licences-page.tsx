import dagre from "../../node_modules/@dagrejs/dagre/LICENSE";
import graphlib from "../../node_modules/@dagrejs/graphlib/LICENSE";
import inter from "../../node_modules/@fontsource-variable/inter/LICENSE";
import d3Color from "../../node_modules/d3-color/LICENSE";
import d3Dispatch from "../../node_modules/d3-dispatch/LICENSE";
import d3Drag from "../../node_modules/d3-drag/LICENSE";
import d3Ease from "../../node_modules/d3-ease/LICENSE";
import d3Interpolate from "../../node_modules/d3-interpolate/LICENSE";
import d3Selection from "../../node_modules/d3-selection/LICENSE";
import d3Timer from "../../node_modules/d3-timer/LICENSE";
import d3Transition from "../../node_modules/d3-transition/LICENSE";
import d3Zoom from "../../node_modules/d3-zoom/LICENSE";
import eventsourceParser from "../../node_modules/eventsource-parser/LICENSE";
import preact from "../../node_modules/preact/LICENSE";
import uplot from "../../node_modules/uplot/LICENSE";
import { Card, Page } from "../ui/page";

/** Every locked package but the bundler. By path, since most do not export their licence. */
const LICENCES = {
  "@dagrejs/dagre": dagre,
  "@dagrejs/graphlib": graphlib,
  "@fontsource-variable/inter": inter,
  "d3-color": d3Color,
  "d3-dispatch": d3Dispatch,
  "d3-drag": d3Drag,
  "d3-ease": d3Ease,
  "d3-interpolate": d3Interpolate,
  "d3-selection": d3Selection,
  "d3-timer": d3Timer,
  "d3-transition": d3Transition,
  "d3-zoom": d3Zoom,
  "eventsource-parser": eventsourceParser,
  preact,
  uplot,
};

export function LicencesPage() {
  return (
    <Page title="Licences">
      <p class="muted">
        Spanwarden is under the Apache License 2.0. Its console holds these libraries and this font.
      </p>
      {Object.entries(LICENCES).map(([name, text]) => (
        <Card key={name} title={name}>
          <div class="stack">
            <div class="passage">{text.trim()}</div>
          </div>
        </Card>
      ))}
    </Page>
  );
}
