// A dashboard's JSON as a scene, which is what Grafana itself turns it into.

import {
  ConstantVariable,
  CustomVariable,
  DataSourceVariable,
  dataLayers,
  EmbeddedScene,
  QueryVariable,
  SceneControlsSpacer,
  SceneDataLayerControls,
  SceneDataLayerSet,
  SceneGridItem,
  SceneGridLayout,
  SceneGridRow,
  SceneQueryRunner,
  SceneTimePicker,
  SceneTimeRange,
  type SceneVariable,
  SceneVariableSet,
  TextBoxVariable,
  VariableValueSelectors,
  VizPanel,
} from "@grafana/scenes";
import type { Dashboard, Panel, VariableModel } from "@grafana/schema";

const VARIABLES: Record<string, new (state: never) => SceneVariable> = {
  constant: ConstantVariable,
  custom: CustomVariable,
  datasource: DataSourceVariable,
  query: QueryVariable,
  textbox: TextBoxVariable,
};

function variable({ current, multi, options: _, ...model }: VariableModel): SceneVariable {
  const { value = "", text = "" } = current ?? {};
  const state = { ...model, value, text, isMulti: multi, pluginId: model.query };
  return new VARIABLES[model.type](state as never);
}

function gridItem(panel: Panel): SceneGridItem | SceneGridRow {
  const { x, y, w: width, h: height } = panel.gridPos ?? {};
  if (panel.type === "row") return new SceneGridRow({ title: panel.title, y, children: [] });
  const body = new VizPanel({
    key: `panel-${panel.id}`,
    pluginId: panel.type,
    title: panel.title,
    description: panel.description,
    options: panel.options ?? {},
    fieldConfig: { defaults: {}, overrides: [], ...panel.fieldConfig } as never,
    $data: new SceneQueryRunner({
      datasource: panel.datasource,
      queries: panel.targets as never,
      maxDataPoints: panel.maxDataPoints,
      minInterval: panel.interval,
    }),
  });
  return new SceneGridItem({ x, y, width, height, body });
}

export function toScene(model: Dashboard): EmbeddedScene {
  const layers = (model.annotations?.list ?? []).map(
    (query) => new dataLayers.AnnotationsDataLayer({ name: query.name, query }),
  );
  return new EmbeddedScene({
    $timeRange: new SceneTimeRange(model.time),
    $variables: new SceneVariableSet({ variables: (model.templating?.list ?? []).map(variable) }),
    $data: new SceneDataLayerSet({ layers }),
    controls: [
      new VariableValueSelectors({}),
      new SceneDataLayerControls(),
      new SceneControlsSpacer(),
      new SceneTimePicker({}),
    ],
    body: new SceneGridLayout({
      children: (model.panels ?? []).map((it) => gridItem(it as Panel)),
    }),
  });
}
